"""Propose, prove, measure: the only way by which generated code leaves the product."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

from hypothesis.errors import Unsatisfiable

from derive.analysis import Analysis
from derive.context import Context
from derive.errors import BadInput, NotVerified
from derive.labels import LABEL_SETS
from derive.likelihood import summands
from derive.loss import Loss
from derive.pieces import cut
from derive.printing import plain
from derive.request import Request
from derive.term import Term, Y, Z, call, fold, subterms
from numeric.emit import BACKENDS, emit
from numeric.program import Program
from numeric.stabiliser import NoAccurateForm
from proofs.accuracy import ORDERS, Oracle, measured_ranges, named
from proofs.analysis import analyse
from proofs.calling import classwise, pointwise, prediction
from proofs.domain import off_kinks, restrictions, with_domain
from proofs.equivalence import is_proved_equal
from proofs.header import header
from proofs.kernels import Effort, stable_orders
from proofs.multiclass import chain_rule_holds
from proofs.prover import proves
from proofs.report import VerifiedModule, load, recall_module, remember_module
from proofs.suite import Suite, double_precision, uses_jax

Progress = Callable[[str], None]

_ATTEMPTS = 3
_EXAMPLES = 12


class _Inaccurate(Exception):
    def __init__(self, what: str, points: Sequence[dict[str, float]]) -> None:
        self.what, self.points = what, points


def verify(request: Request, backends: Sequence[str], progress: Progress) -> list[VerifiedModule]:
    """A module for each back end, from the cache if it was verified before."""
    for backend in backends:
        if backend not in BACKENDS:
            raise BadInput(f"no back end is called {backend!r}; choose from {', '.join(BACKENDS)}")
        if not find_spec(backend):
            raise BadInput(f"the {backend} back end needs: pip install 'lossproof[{backend}]'")
    found = {backend: recall_module(request, backend) for backend in backends}
    if missing := [backend for backend in backends if found[backend] is None]:
        for module in _for_request(request, missing, progress):
            remember_module(request, module)
            found[module.backend] = module
    return [module for module in found.values() if module]


def _for_request(
    request: Request, backends: Sequence[str], progress: Progress
) -> list[VerifiedModule]:
    """A formula that weighs by 1 - y is meant for labels from 0 to 1, even if none were declared.

    So if all real labels are too much to ask, its code takes only those, and refuses the others.
    """
    analysis = analyse(request)
    try:
        return verified_modules(analysis, backends, progress)
    except NotVerified:
        is_open = request.labels is None and analysis.loss.labels.name == "real"
        if not is_open or 1 - Y not in subterms(analysis.loss.unfolded):
            raise
    progress("found no code that is accurate for all real labels; trying labels from 0 to 1")
    modules = verified_modules(analyse(replace(request, labels="soft")), backends, progress)
    return [replace(module, narrowed_to="soft") for module in modules]


def verified_modules(
    analysis: Analysis, backends: Sequence[str], progress: Progress
) -> list[VerifiedModule]:
    effort = Effort(progress=progress)
    for _ in range(_ATTEMPTS):
        try:
            return _attempt(analysis, backends, effort)
        except NoAccurateForm as error:
            failure = _Inaccurate("no accurate form was found", [*map(named, error.points)])
            break
        except _Inaccurate as error:
            failure = error
        # Labels of 1 and -1 count as exact, so nothing excuses the rounding of z - y there.
        at_ones = all(abs(point.get("y", 0)) == 1 for point in failure.points)
        if effort.by_residual and at_ones and not analysis.loss.labels.values:
            effort = replace(effort, by_residual=False)
        else:
            effort = replace(effort, strictness=effort.strictness + 1)
    has_constant = any(
        "z" not in t.names and "y" in t.names for t in summands(analysis.scalar.unfolded)
    )
    advice = " Or leave out the terms without z, which change no derivative." * has_constant
    raise NotVerified(
        f"{failure.what} for {_extent(failure.points)}, so no code was written. "
        "If you do not need that range, rule it out with --assume or --labels." + advice
    )


def _extent(points: Sequence[dict[str, float]]) -> str:
    parts = []
    for name in sorted(points[0], key=lambda name: name != "z"):
        low, high = (f(point[name] for point in points) for f in (min, max))
        parts.append(
            f"{name} = {low:.4g}" if low == high else f"{name} from {low:.4g} to {high:.4g}"
        )
    return ", ".join(parts)


def _attempt(analysis: Analysis, backends: Sequence[str], effort: Effort) -> list[VerifiedModule]:
    loss, scalar = analysis.loss, analysis.scalar
    orders = _proved_orders(scalar, effort)
    if loss.is_multiclass and not chain_rule_holds(loss, scalar):
        raise NotVerified(
            "the chain rule through the log-odds could not be proved, so no code was written"
        )
    link: tuple[Term, ...] = ()
    link_oracle = None
    if loss.link is not None and not loss.is_multiclass:
        inner = _link_as_loss(loss)
        link = _proved_orders(inner, Effort(3 if "jax" in backends else 1, effort.strictness))
        pieces = cut(inner.formula, inner.context, proves)
        link_oracle = Oracle(replace(analysis, scalar=inner, pieces=pieces), link)
    kinks = tuple(
        dict.fromkeys(
            _describe(kink.place, kink.slope)
            for kink in analysis.pieces.kinks
            if not kink.is_smooth
        )
    )
    program = Program(loss, orders, link, restrictions(scalar), kinks)
    suite = Suite(analysis, Oracle(analysis, orders))
    return [
        _verified(program, backend, suite, link_oracle, effort.progress) for backend in backends
    ]


def _describe(place: Term, slope: Term) -> str:
    return f"At the kink {plain(place)} the slope is taken as {plain(fold(slope))}."


def _link_as_loss(loss: Loss) -> Loss:
    assert loss.link is not None
    kept = tuple(a for a in loss.assumptions if not a.names & {"y", "z"})
    return with_domain(
        replace(
            loss, formula=loss.link, labels=LABEL_SETS["real"], assumptions=kept, likelihood=None
        )
    )


def _proved_orders(loss: Loss, effort: Effort) -> tuple[Term, ...]:
    orders = stable_orders(loss, effort)
    effort.progress("proving each branch equal to the formula")
    formula, context = loss.unfolded, Context((), loss.context.assumptions)
    for name, program in zip(ORDERS, orders, strict=False):
        if not is_proved_equal(program, formula, context):
            raise NotVerified(
                f"the {name} could not be proved equal to the formula, so no code was written"
            )
        formula, context = (
            call("diff", formula, Z),
            Context((), (*loss.context.assumptions, *off_kinks(loss))),
        )
    return orders


def _verified(
    program: Program, backend: str, suite: Suite, link: Oracle | None, progress: Progress
) -> VerifiedModule:
    progress(f"measuring the {backend} module")
    code = emit(program, backend)
    module = load(code, f"{program.loss.name}_{backend}")
    with double_precision(uses_jax(module)):
        if program.loss.is_multiclass:
            measured = list(
                suite.classes.audit(partial(classwise, module, program.loss), suite.oracle.space)
            )
        else:
            measured = list(suite.oracle.audit(partial(pointwise, module, program.loss)))
        if link:
            measured += link.audit(partial(prediction, module, program.loss), ("prediction",))
    for measurement in measured:
        if measurement.failures:
            what = f"the {backend} {measurement.quantity} is not accurate in {measurement.dtype}"
            raise _Inaccurate(what, measurement.failures)
    progress(f"running the properties on the {backend} module")
    passed: dict[str, str | None] = {}
    for function, theorem in suite.properties():
        try:
            suite.run(function, module, _EXAMPLES, shrink=False)
        except Unsatisfiable:
            continue  # as when autodiff is nowhere sound; it is then not listed as passed
        except AssertionError as error:
            details = "; ".join([str(error).strip(), *getattr(error, "__notes__", ())[-1:]])
            raise NotVerified(
                f"the {backend} module fails {function.__name__} ({details}), "
                "so no code was written"
            ) from None
        passed[function.__name__] = plain(theorem) if theorem else None
    ranges = list(measured_ranges(suite.oracle))
    source = header(program, backend, measured, ranges, len(passed)) + code
    traits = _traits(suite.analysis)
    return VerifiedModule(program.loss.name, backend, source, measured, ranges, passed, traits)


def _traits(analysis: Analysis) -> list[str]:
    holds = {
        "convex": analysis.convexity.verdict == "convex",
        "piecewise": bool(analysis.pieces.kinks),
        "kinked": any(not kink.is_smooth for kink in analysis.pieces.kinks),
        "two labels": bool(analysis.loss.labels.values),
    }
    return [trait for trait in holds if holds[trait]]
