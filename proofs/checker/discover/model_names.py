"""Names in any model, which order the search for inputs and say what a function claims to be."""

from __future__ import annotations

import re
from functools import cache

from proofs.checker.discover.names import parts_of, role_of, words

_MORE_ROLES = {
    "iterations": r".*(iter|epoch|steps).*",
    "rate": r"lr|eta0?|rate|.*l(earn(ing)?)?_?rate|step(_?size)?|learning",
    "setting": r"eps(ilon)?|tol(erance)?",
    "hidden": r"(n|num)_?(h|hid\w*|units|neurons)|hid\w*_?(sizes?|dims?|units)|h",
    "d": r"n_?(x|in)|(in|input)\w*_(size|dims?|features|channels)",
    "classes": r"n_?(y|out|outputs)|(num_)?(out|output)\w*_(size|dims?|features|channels)",
    "small": r"stride|pad(ding)?|(kernel|filter|pool|window)_?(size|height|width)?|g|groups",
    "cache": r".*(cache|memory|saved|ctx).*",
    "X": r"a_?prev|x\d|data|emb\w*",
    "w": r"(w|theta|weights?)_?\d|w_?[a-z]{1,2}|\w+_(weights?|params)",
    "b": r"(b|bias)_?\d|b_?[a-z]",
    "outputs": r"a\d|approx\w*|out",
}


@cache
def any_role_of(name: str) -> str | None:
    plain = name.strip("_").lower()
    more = next((role for role, text in _MORE_ROLES.items() if re.fullmatch(text, plain)), None)
    role = more if plain in ("eta", "data", "b1") else role_of(name) or more
    return role or _role_of_held_out_data(name)


def _role_of_held_out_data(name: str) -> str | None:
    """Data for validation or a test are shaped like those for training."""
    rest = [word for word in words(name) if not re.fullmatch(r"val(id(ation)?)?|dev|test", word)]
    role = role_of("_".join(rest)) if rest and len(rest) < len(words(name)) else None
    return role if role in ("X", "y") else None


def role_of_a_word(name: str) -> str | None:
    """The array that a word of a longer name speaks of, as in `initial_bias`."""
    roles = (role_of(word) for word in reversed(words(name)) if len(word) > 3 or word in "xy")
    return None if is_a_size(name) else next((r for r in roles if r in ("X", "y", "w", "b")), None)


def layer_of(name: str) -> int | None:
    """The number in a name such as `W2`."""
    found = re.fullmatch(r"(?i)(w|b|theta|weights?|bias)_?([1-9])", name)
    return int(found[2]) if found else None


def is_a_size(name: str) -> bool:
    return bool(re.fullmatch(r"(n|num)_\w+|\w+_(size|dim|features|channels|units)", name))


def is_plural_of_sizes(name: str) -> bool:
    return bool(re.fullmatch(r"(\w+_)?(dims|sizes)|layers_?\w*s", name))


@cache
def differentiated(name: str) -> str | None:
    """For a name such as `dW1` or `grad_w`, the variable, in bare lower case. It may be empty."""
    said = [word for word in words(name) if not re.fullmatch(r"wrt|of|to", word)]
    rest = [
        w
        for w in said
        if not re.fullmatch(r"d|g|grad\w*|deriv\w*|deltas?|nabla|hess\w*|ders?\d?", w)
    ]
    if len(rest) < len(said):
        return re.sub(r"^([lje]|loss|cost)_?d?_(?=.)", "", "_".join(rest)).replace("_", "")
    found = re.fullmatch(
        r"d(?:[lj]d)?(?!ata|im|ist|rop|e[cnp]|iff|ic|type|o[nt]|ummy)(\w+)", "".join(said)
    )
    return found[1] if found else None


@cache
def claims_a_derivative(name: str) -> bool:
    """Whether a function of this name says that it computes one, and does not merely use one."""
    said = words(name)
    uses = (
        r"test|check\w*|gradcheck|numeric\w*|finite|approx|plot|show|print|zero|reset|clear|apply"
    )
    uses += (
        r"|clip\w*|norm$|descent|ascent|update|to|init\w*|set|requires|penalty|boost\w*|sanity|"
        r"predict\w*"
    )
    is_one = {"gradient", "hessian"} & {*parts_of(name)} or re.search(
        (
            r"\b(back(wards?|prop\w*)?|[bj]wd|ders?|diff|[vj][jv]p|bprop|fisher)\b|^d [a-z]|(loss|"
            r"cost|calc|func|fn|f) d$"
        ),
        " ".join(said),
    )
    return bool(is_one) and not (
        any(re.fullmatch(uses, word) for word in said) and "backward" not in said
    )


def may_differentiate(name: str, other: str) -> bool:
    """Whether the names allow the first to be the derivative of the other, and not a second one."""
    if name.startswith(other) or not claims_a_derivative(name):
        return True
    own, its = (
        2 if "hessian" in parts_of(n) else int(claims_a_derivative(n)) for n in (name, other)
    )
    return (
        own == its + 1
        or (its == 0 and not claims_a_value(other))
        or (own == 1 == its and claims_a_value(other))
    )


def is_a_partial(name: str) -> bool:
    """Such as `dW1`, `dx` and `dJ_dw`."""
    return bool(re.fullmatch(r"d([A-Z_]\w*|[wbxz]\d?|theta\d?)", name))


def claims_a_value(name: str) -> bool:
    return "loss" in parts_of(name) or bool(re.search(r"forward|fwd|__call__|fprop", name.lower()))


@cache
def subject_of(name: str) -> set[str]:
    """The words of a name that say which model it is for: {"affine"} for `affine_backward`."""
    general = r"compute|calc\w*|get|function|fn|func|forward|back\w*|[fb]wd|prop\w*|pass|call|d|of"
    general += r"|loss|cost|grad\w*|deriv\w*|prime|hess\w*|obj\w*|and|error|with|the"
    return {word for word in words(name) if not re.fullmatch(general, word)}
