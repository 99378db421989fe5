"""Names the likely slip in a wrong step. A corrected line is given only once it is proved."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice

from derive.errors import BadInput
from derive.functions import exp, log
from derive.statement.setting import Setting
from derive.statement.syntax import BIG, DERIVATIVES, is_name, loose_indices, names_in
from derive.term import ONE, Term, as_term, call, has, substitute, subterms
from proofs.derivation.posing import pose, settings
from proofs.prover.witness import seems_true

MAX_REPAIRS = 120
_Change = Callable[[Term], Term]


def diagnose(
    before: Term, after: Term, setting: Setting, holds: Callable[[Term], bool]
) -> tuple[str | None, Term | None]:
    """The slip, and the later side as it should be. `holds` tells if a later side is proved."""
    setting = next(settings(setting, [before, after]))

    def agree(left: Term, right: Term) -> bool:
        try:
            posed = pose([call("==", left, right)], setting)
            return seems_true(posed.terms[0], posed.context, if_unsure=False)
        except BadInput:
            return False

    for part in subterms(before):
        for slip, mistaken in _false_rules(part):
            if agree(substitute(before, {part: mistaken}), after):
                repaired = substitute(after, {mistaken: part})
                return slip, repaired if repaired is not after and holds(repaired) else None
    for slip, repaired in islice(_repairs(before, after, setting), MAX_REPAIRS):
        if agree(before, repaired) and holds(repaired):
            return slip, repaired
    return None, None


def _false_rules(term: Term) -> Iterator[tuple[str, Term]]:
    """What the term would become under each rule that students wrongly believe."""

    def termwise(change: _Change, total: Term) -> Term:
        return call("add", *(-change(-t) if t.op == "neg" else change(t) for t in total.args))

    match term:
        case Term("log", (Term("add", parts) as total,)):
            slip = "the log of a sum is not the sum of the logs"
            yield slip, termwise(log, total)
            yield slip, termwise(lambda t: log(t) if t.names else t, total)
            yield "the log of a sum is not the product of the logs", call("mul", *map(log, parts))
        case Term("log", (Term("Sum" | "Prod", (body, *limits)) as big,)):
            slip = "the log of a sum is not the sum of the logs"
            slip = slip if big.op == "Sum" else "the log of a product is a sum, not a product"
            yield slip, big.with_args((log(body), *limits))
        case Term("log", (Term("mul", parts),)):
            slip = "the log of a product is a sum, not a product"
            yield slip, call("mul", *(log(part) for part in parts if part.op != "times"))
        case Term("log", (Term("div", (a, b)),)):
            yield (
                "the log of a quotient is a difference, not a quotient",
                call("div", log(a), log(b)),
            )
        case Term("exp", (Term("add", parts),)):
            yield "the exponential of a sum is a product, not a sum", call("add", *map(exp, parts))
        case Term("pow", (Term("add") as total, power)):
            yield (
                "a power of a sum is not the sum of the powers",
                termwise(lambda t: t**power, total),
            )
            yield (
                "the cross term of the square is lost",
                call("add", *((-t if t.op == "neg" else t) ** power for t in total.args)),
            )
        case Term("transpose", (Term("mul", parts),)):
            yield (
                "a transpose reverses a product",
                call("mul", *(call("transpose", p) for p in parts if p.op != "times")),
            )
        case Term("Sum", (Term("add") as total, *limits)):
            summed = termwise(
                lambda t: term.with_args((t, *limits)) if limits[0] in loose_indices(t) else t,
                total,
            )
            yield "a constant is summed once, not once for each term", summed
        case Term("diff", (Term("mul", parts), variable)):
            slopes = [call("diff", part, variable) for part in parts if part.op != "times"]
            yield (
                "the derivative of a product is not the product of the derivatives",
                call("mul", *slopes),
            )


def _repairs(before: Term, after: Term, setting: Setting) -> Iterator[tuple[str, Term]]:
    places = list(islice(_places(after, lambda whole: whole), 24))
    for part, put in places:
        yield "a sign is lost", put(-part)
    everything = list(subterms(*setting.with_bodies([before])))
    numbers = [as_term(2), *(t for t in everything if t.op == "num" and t.value > 2)]
    sizes = [t.args[3] for t in everything if t.op in BIG and t.args[3].op == "sym"]
    for factor in list(dict.fromkeys([*numbers, *sizes]))[:3]:
        for part, put in places[:8]:
            yield "a factor is dropped", put(_times(factor, part))
            yield "a factor is one too many", put(_over(part, factor))
    variables = [t.args[1] for t in subterms(before) if t.op in DERIVATIVES and t.args[1].names]
    slip = "an inner derivative is missing" if variables else "a factor is dropped"
    names = [
        n
        for n in names_in(*everything[::-1])
        if n not in variables and not setting.definition(n, True)
    ]
    inners = [
        t.args[-1] if t.op != "pow" else t.args[0]
        for t in everything
        if t.op in ("exp", "log", "pow", "sigmoid", "apply")
    ]
    inners += [d.name for d in setting.reached([before]) if not d.parameters]
    slopes = [
        call("diff", inner, v)
        for v in variables[:1]
        for inner in inners
        if inner is not v and inner.names
    ]
    entries = [
        Term("sub", (*(n.args or (n,)), *v.args[1:]), (n.value if n.args else "") + "_")
        for v in variables[:1]
        for n in names
        if v.op == "sub"
    ]
    for part, put in places[:4]:
        for factor in dict.fromkeys([*names[:6], *entries[:3], *slopes[:5]]):
            yield slip, put(call("mul", *(part.args if part.op == "mul" else [part]), factor))


def _places(term: Term, put: _Change) -> Iterator[tuple[Term, _Change]]:
    """Each whole term, summand, exponent and argument, outermost first, and how to replace it."""
    pending = [(term, put, True)]
    for part, replace, is_whole in pending:
        if is_whole:
            yield part, replace
        if is_name(part):
            continue
        count = 1 if part.op in (*BIG, *DERIVATIVES) else len(part.args)
        for k, arg in list(enumerate(part.args))[part.op == "apply" : count]:

            def inner(new: Term, part: Term = part, k: int = k, replace: _Change = replace) -> Term:
                return replace(part.with_args((*part.args[:k], new, *part.args[k + 1 :])))

            is_inside = part.op in ("add", "exp", "sigmoid", "apply", "Sum") or (
                part.op == "pow" and k == 1
            )
            pending.append((arg, inner, is_inside))


def _times(factor: Term, term: Term) -> Term:
    return factor * term if not has(term, "times") else call("mul", factor, term)


def _over(term: Term, factor: Term) -> Term:
    if term.op == "neg":
        return -_over(-term, factor)
    if term.op == "mul" and term.args[0] is factor:
        rest = [t for k, t in enumerate(term.args[1:]) if k or t.op != "times"]
        return call("mul", *rest) if rest[1:] else rest[0]
    return _times(ONE / factor, term) if has(term, *BIG) else term / factor
