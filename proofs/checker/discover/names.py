"""The names that people give to functions and arguments. A name is a first guess, then probed."""

from __future__ import annotations

import inspect
import re
from collections.abc import Sequence
from functools import cache

_SPLIT = r"(_?(train|batch|data|mat|matrix|vec|arr|in|val|b|i|n|aug|bias|ext|std|scaled))?"
_ROLES = {
    "b": r"b|bias(es)?|intercept|offset|(w|b|beta|theta|th)_?(0|zero)|b_in",
    "w": r"(w|ws|weights?|thetas?|betas?|coefs?|coeffs?|coefficients?|params?|parameters|θ|β|wb"
    r"|model|th)(_?(vec|vector|in|flat|hat|init|initial|start))?|(initial|init)_(w|weights|theta)"
    r"|(w|b|beta|theta)_?1",
    "X": rf"(x|xs|tx|features?|feats|inputs?|design|phi|samples|rows?|examples){_SPLIT}"
    r"|exog|covariates|predictors|regressors|data_?(mat|matrix|arr)",
    "y": rf"(y|ys|t|labels?|targets?|truth|actuals?|outcomes?|obs|observed|counts){_SPLIT}"
    r"|y_?(true|obs|one_?hot|pm1?|signed)|true_(y|labels?)|one_?hot|endog|responses?",
    "scores": r"zs?|logits?|scores?|margins?|eta|raw(_?(scores?|preds?|predictions?|margins?))?",
    "outputs": r"y_?(pred|hat|prob|score|predicted)\w*|pred(s|t|ictions?|icted)?|p|ps|p_?hat|h|al?"
    r"|prob(s|a|as|ability|ablities|abilities)?|outputs?|mu|activations?",
    "l2": r"(l2_?|reg_?)?(lam|lamb|lambd|lambda|lamda|lmbda|lmbd|lmb|lmda|lbd|lbda|λ|alpha|reg|l)"
    r"(_?(l?2|reg|val|param|coef|strength|factor))?|l2(_?(penalty|strength|coef|weight))?|ridge"
    r"|(weight_)?regulari[sz]ation(_\w+)?|weight_decay|wd|decay|penalty(_strength)?|strength",
    "l1": r"l1(_?(reg|penalty|strength|coef|lambda))?|(lam|lambda|alpha|reg)_?l?1",
    "C": r"c|(sigma|tau)_?(2|sq)|prior_var(iance)?",
    "mix": r"l1_?ratio",
    "threshold": r"thresh(old)?|cutoff",
    "weights": r"sample_?weights?|sw|instance_weights?",
    "dataset": r"d_?(train|matrix|set|mat)|(train_?)?(data|set)(_?set)?|ds|dm|batch"
    r"|(train_?)?(df|(data_?)?frame|table)",
    "n": r"m|n|(n|num)_?(samples|examples|train|obs|rows)",
    "d": r"d|dims?|(n|num|in|input)_?(features|dims?|inputs|size)",
    "classes": r"k|(n|num)_?(class|classes|labels)",
}
ROLES = tuple(_ROLES)
# What else a loss's only parameter may be called.
PARAMETER = re.compile(r"alpha|q|quantile|tau|delta|d|h|k|c|gamma|rho|power|p|\w+_power|slope")

_PARTS = {
    "hessian": r"hess(ian)?s?|curvature|d2\w*|hessp|hvp",
    "gradient": r"grad(ient)?s?|subgrad(ient)?|derivatives?|deriv|jac(obian)?|backward|backprop"
    r"|d(loss|cost|j|l|w|b|theta|nll|f)|nabla|prime",
    "loss": r"loss(es)?|cost|objective|obj|fobj|nll|j|ll|(neg)?(log)?lik(e|elihood)?|entropy"
    r"|bce|ce|xent|(cross|log)(entropy|loss)|logregobj|risk|deviance|propagate|mse|criterion"
    r"|huber|hinge|pinball|focal|mae|logcosh",
    "prediction": r"predict(ions?)?|proba?s?|probabilit(y|ies)|hypothesis|classify",
}
_LINK = re.compile(
    r"_*((stable|safe|my|np)_?)?(sigmoid|expit|softmax|logistic|inv_?logit)(_?(stable|"
    r"function|fn))?"
)
_OTHER_JOBS = re.compile(
    r"main|tests?|check(er|ing)?|gradcheck|plot|show|print|report|load|read|demo|run|train(ing)?"
    r"|fit|descent|ascent|step|update|optimi[sz]e|minimi[sz]e|learn(ing)?|sgd|gd|newton|solve"
    r"|numeric(al)?|finite|approx|fd|accuracy|eval|feval|metric|init(iali[sz]e)?|history|curve"
    r"|clip|norm|product|cv|minibatch|stoch(astic)?|validation|search"
)
_LOSS_WORDS = {
    "logistic": "logistic logreg bce logloss",
    "squared": "mse rmse squares squared ls ols ridge lasso linear linreg",
    "absolute": "mae absolute",
    "hinge": "hinge svm",
    "softmax": "softmax multiclass multinomial categorical",
    "quantile": "quantile pinball",
    **{name: name for name in ("huber", "poisson", "focal", "probit", "tweedie", "perceptron")},
}


@cache
def words(name: str) -> list[str]:
    return re.findall(
        r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])", "_", name).lower()
    )


@cache
def role_of(name: str) -> str | None:
    plain = name.strip("_").lower()
    role = next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, plain)), None)
    said = words(name)
    if role or len(said) < 2:
        return role
    if said[-1] in ("tr", "trn", "te", "test", "all", "full", "np", "array", "in", "list"):
        return role_of("_".join(said[:-1]))
    if said[0] in ("class", "train", "training", "input"):
        data = role_of("_".join(said[1:]))
        return data if data in ("X", "y") else None
    return None


def is_settings(name: str) -> bool:
    return bool(re.fullmatch(r"hyper_?param(eter)?s|h_?params|config|cfg|options|opts", name))


@cache
def parts_of(name: str) -> list[str]:
    """What a function of this name says that it computes, the most specific first."""
    if is_link(name):
        return ["prediction"]
    if re.search(r"log_?prob", name.lower()):
        name = re.sub(r"(?i)predict|prob\w*", "", name)
    if name.startswith("d_") and parts_of(name[2:]) == ["loss"]:
        return ["gradient"]
    return [
        part
        for part, pattern in _PARTS.items()
        if any(re.fullmatch(pattern, word) for word in (*words(name), *name.lower().split("_")))
    ]


def is_link(name: str) -> bool:
    return bool(_LINK.fullmatch(name.lower()))


@cache
def has_another_job(name: str) -> bool:
    said = words(name)
    is_objective = {"obj", "objective", "fobj"} & set(said)
    said = [word for word in said if word != "product" or not is_hessian_product(name)]
    return any(map(_OTHER_JOBS.fullmatch, said)) and not is_objective and not is_metric(name)


def is_private(name: str) -> bool:
    """Whether it, or the class that it is in, has a leading underscore."""
    return any(part.startswith("_") and part != "__call__" for part in name.split("."))


def is_hessian_product(name: str) -> bool:
    return bool(re.search(r"\b(hessp|hvp|hess(ian)? (vec|prod|times))", " ".join(words(name))))


def is_direction(argument: str) -> bool:
    return bool(re.fullmatch(r"[vpuds]|vec(tor)?|direction", argument))


def is_errors(argument: str) -> bool:
    return bool(re.fullmatch(r"err(ors?|s)?|resid(uals?|s)?", argument))


def is_temperature(argument: str) -> bool:
    return bool(re.fullmatch(r"temp(erature)?(_param(eter)?)?", argument))


def is_a_start(argument: str, default: object) -> bool:
    """`theta_0=None` is where training begins, and no intercept."""
    return default is None and argument.endswith("0")


def damps_hessian(code: str) -> bool:
    """As the boosting libraries' own Poisson objectives do, by exp(max_delta_step)."""
    return "delta_step" in code.lower()


def is_metric(name: str) -> bool:
    """Such as `focal_eval`, which says that it measures a loss."""
    jobs = {word for word in words(name) if _OTHER_JOBS.fullmatch(word)}
    return bool(jobs) and jobs <= {"eval", "feval", "metric"} and parts_of(name) == ["loss"]


def other_loss(name: str, loss: str) -> str | None:
    """The catalogue loss that a name speaks of, unless it may be speaking of this one."""
    said = {*words(name), *words(re.sub(r"(?<=[A-Z])(?=[A-Z][a-z])", "_", name))}
    named = [key for key, known in _LOSS_WORDS.items() if set(known.split()) & said]
    if "entropy" in said and not named:
        named = ["logistic", "softmax"]
    return named[0] if named and not set(named) & set(loss.split("-")) else None


def has_sigmoid(code: str) -> bool:
    return bool(
        re.search(r"(?i)sigm|expit|logistic|logreg|logaddexp|log1p|1(\.0)? \+ [\w.]*exp", code)
    )


def trains(name: str) -> bool:
    """Whether a function of this name is a loop of training, or one step of it."""
    said = re.sub(r"grad(ient)? (de|a)scent|gradient (step|update)", "step", " ".join(words(name)))
    is_other = re.search(r"\b(plot|test|split|load|predict|eval|check|cv|cross|search|score)", said)
    does = r"\b(train|fit|s?gd|descent|newton|irls|optimi[sz]e|learn|regression|step|update)\b"
    return bool(re.search(does, said)) and not is_other and not parts_of(said.replace(" ", "_"))


def descends(name: str) -> bool:
    return any(re.fullmatch(r"descen[dt]|minimi[sz]e|s?gd", word) for word in words(name))


def tries_settings(name: str) -> bool:
    """Whether a function of this name repeats training, to choose or to show something."""
    return bool(
        {*words(name)} & {"cross", "cv", "search", "grid", "tune", "plot", "test", "curve", "demo"}
    )


def is_one_step(name: str) -> bool:
    return bool({"step", "update", "iteration"} & set(words(name)))


def may_stop_short(code: str) -> bool:
    """Whether its training could rightly end away from the least unpenalised loss."""
    reasons = r"lam|reg(?!r)|ridge|lasso|penal|decay|l[12]|\bC\b|prior|break|while|smooth|balanc"
    return bool(re.search(reasons, code, re.IGNORECASE))


def is_model(name: str, owner: type, loss: str) -> bool:
    """Of the classes that have a `fit`, those that are not scalers or other models."""
    is_other = hasattr(owner, "transform") or other_loss(name, loss)
    return not is_other and not inspect.isabstract(owner) and "base" not in words(name)


def label_column(code: str, strings: Sequence[str]) -> str:
    """The heading that a file gives the labels in a data frame."""
    dropped = re.findall(r"\.(?:drop|pop)\((?:columns=)?\[?'([^']+)'", code)
    named = [text for text in strings if role_of(text) == "y"]
    return [*sorted(dropped, key=lambda text: text not in named), *named, "y"][0]


def is_iterations(name: str) -> bool:
    return any(word in name.lower() for word in ("iter", "epoch", "steps"))


def is_rate(name: str) -> bool:
    return bool(re.fullmatch(r"lr|eta0?|alpha|gamma|rate|l(earn(ing)?)?_?rate|step(_?size)?", name))


def is_balance(name: str) -> bool:
    return bool(re.fullmatch(r"alpha|(scale_)?pos(itive)?_weight|imbalance_alpha", name))


def is_a_weighting(name: str) -> bool:
    """Of an optional argument, whether it may weigh the samples or the classes."""
    return any(re.fullmatch(r"s?w|weight(s|ing)?", word) for word in words(name))


def asks_for_derivatives(name: str) -> bool:
    return bool(
        re.fullmatch(r"((return|with|compute|need|eval)_)?(grad(ient)?s?|hess(ian)?)", name)
    )


def is_penalty_switch(name: str) -> bool:
    return bool(re.search(r"reg|penal|norm|kind|mode", name.lower()))


def is_penalised_twin(name: str, plain: str) -> bool:
    """As `compute_cost_reg` is of `compute_cost`."""
    said, shared = set(words(name)), set(words(plain))
    return shared < said and any(re.match(r"reg(?!r)|pen|l2|ridge", word) for word in said - shared)


def is_only_a_part(name: str) -> bool:
    """Such as `compute_gradient`, which can hardly be anything else."""
    filler = ("compute", "calculate", "calc", "get", "my", "function", "fn", "func", "the")
    return all(parts_of(word) or word in filler for word in words(name))


def uses_matrices(code: str) -> bool:
    return bool(re.search(r"@ |dot\(|matmul|einsum|\.T\b|shape\[1\]|axis=|\]\[", code))


def is_a_relative(name: str) -> bool:
    """Of a name with a part in it, whether it also says that it is not quite that part."""
    said = " ".join(words(name))
    is_product = re.search(r"likelihood", said) and not re.search(r"log|neg", said)
    others = (
        r"\b(diag\w*|zero one|01|misclass\w*|brier|exp|inv\w*|penalty|prior|link|term|batch|mini)\b"
    )
    return bool(is_product or re.search(others, said)) or is_per_sample(name)


def is_per_sample(text: str) -> bool:
    said = " ".join(words(text))
    return bool(
        re.search(r"point ?wise|element ?wise|residual|(per|each) (samp|exam|row|obs)", said)
    )


def is_for_one(name: str) -> bool:
    return bool({"sample", "single", "point", "example", "one", "i"} & set(words(name)))


def variable_of(key: str) -> str | None:
    """For a key such as `dw` or `grad_bias`, the variable that it is a derivative in."""
    said = {role_of(re.sub(r"^(d[jl]?d|d|g)(?=.)", "", word)) for word in words(key)}
    return next((role for role in ("w", "b") if role in said), None)


def promises_probabilities(name: str) -> bool:
    return is_link(name) or "prob" in name.lower()


def means_probability(argument: str) -> bool:
    return argument in ("p", "mu") or "prob" in argument


def may_give_scores(name: str, doc: str) -> bool:
    said = re.search(r"logit|score|margin|raw|linear pred", f"{name} {doc}".lower())
    return bool(said) and not promises_probabilities(name)


def stated_sign(name: str, doc: str) -> str | None:
    """What a derivative says that it is the derivative of."""
    if speaks_of_likelihood(name) or "ascent" in doc.lower():
        return "log-likelihood"
    return (
        "loss"
        if re.search(r"\bneg|\bnll|\bloss|\bcost", " ".join(words(f"{name} {doc}")))
        else None
    )


def documents_sum(text: str) -> bool:
    return bool(re.search(r"(?i)\b(summed|total)\b|^sum of", text)) and not re.search(
        r"(?i)\bmean|\baverage", text
    )


def converts_labels(code: str) -> bool:
    to_signs = (
        r"2(\.0)? \* \S+ - 1|\* 2(\.0)? - 1|-1(\.0)?, 1|1(\.0)?, -1|[=:] -1|-1(\.0)? if|else -1"
    )
    return bool(re.search(rf"{to_signs}|sign\(|\+ 1(\.0)?\) //? 2|> 0\)", code))


def mentions_columns(text: str) -> bool:
    return bool(
        re.search(r"(?<!reshape)\(\s*[\w+ ]+,\s*1\s*\)|column vec|\b[a-z] ?[x×] ?1\b", text)
    )


def speaks_of_likelihood(text: str) -> bool:
    """Whether a name or a docstring is about the log-likelihood itself, which is maximised."""
    said = " ".join(words(text))
    return bool(
        re.search(r"lik(elihood)?\b|log ?like\b|\bll\b|ascent|posterior|log prob", said)
    ) and not (re.search(r"\bneg|\bnll\b|\bminus\b|\bloss\b|\bcost\b", said))


def documented_labels(text: str) -> str | None:
    """The coding that the documentation promises, if it mentions only one."""
    signed = re.search(r"[-−+±]\s?1\b|\bsign", text)
    near = r"(?i)\b(y|labels?|targets?)\b[^\n]{0,50}?"
    if re.search(r"\b0\s*(,|/|or|and)\s*1\b", text):
        promised = re.search(near + r"(\{0,\s*1\}|\b0\s*(/|or)\s*1\b)", text)
        return "0/1" if promised and not signed else None
    return "-1/+1" if re.search(near + r"(-1\s*(,|/|or)\s*\+?1\b|±\s?1|\+/-\s?1)", text) else None


def documents_flat_labels(text: str) -> bool:
    flat = re.search(r"(?i)\b(y|labels)\b[^\n,;()]{0,30}\(*(ndarray)?[ (]*\w+,\s*\)", text)
    return bool(flat) and not re.search(r",\s*1\s*\)|\(\s*1\s*,|column", text)
