"""The first two derivatives of a loss in the score, one smooth piece at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from derive.context import Context
from derive.document import Block, Prose, Section, Step, Working, listed, prose, say, stated
from derive.functions import define, log
from derive.handout.notation import BRANCHING, Notation
from derive.pieces import Kink, Prover, branches
from derive.rules import Differentiation, simplified, with_names
from derive.symbolic import simplest
from derive.term import (
    FALSE,
    NAN,
    RELATIONS,
    TRUE,
    ZERO,
    Term,
    Z,
    call,
    cases,
    connect,
    fold,
    mul,
    negation,
    relation,
    substitute,
    subterms,
)


@dataclass
class Piece:
    where: tuple[Term, ...]
    context: Context
    orders: list[Term]  # the loss there, and each derivative as it is found
    known: dict[Term, Term]  # the derivatives of the named quantities


def smooth_pieces(notation: Notation, proves: Prover) -> list[Piece]:
    kinked = [
        d
        for d in notation.definitions
        if notation.moves(d.args[0])
        and any(part.op in BRANCHING for part in subterms(notation.scalar.unfold(d.args[1])))
    ]
    context = notation.scalar.assuming(
        *([] if _has_kinks(notation) else notation.analysis.off_kinks)
    )

    def split(term: Term, where: tuple[Term, ...]) -> Iterator[Piece]:
        here = context.assuming(*where)
        part = _first_kink(term, notation)
        if part is None:
            needed = list(where)
            for condition in where:
                if proves(condition, context.assuming(*(c for c in needed if c is not condition))):
                    needed.remove(condition)
            yield Piece(tuple(needed), context.assuming(*needed), [fold(term)], {})
            return
        for value, condition in _alternatives(part):
            inside = _interior(condition, notation)
            if not proves(negation(inside), here):
                yield from split(substitute(term, {part: value}), (*where, inside))

    return list(split(Context(tuple(kinked)).unfold(notation.formula), ()))


def _has_kinks(notation: Notation) -> bool:
    return _first_kink(notation.scalar.unfold(notation.formula), notation) is not None


def _first_kink(term: Term, notation: Notation) -> Term | None:
    if not notation.moves(term):
        return None
    if term.op in BRANCHING:
        return term
    return next(filter(None, (_first_kink(arg, notation) for arg in term.args)), None)


def _alternatives(kink: Term) -> list[tuple[Term, Term]]:
    if kink.op == "xlogy":
        factor, argument = kink.args
        return [(factor * log(argument), call("!=", factor, 0)), (ZERO, call("==", factor, 0))]
    value, test, *rest = define(kink).args
    if test.op in RELATIONS and not test.args[0].names:  # 0 >= u reads better as u <= 0
        test = relation({-sign for sign in RELATIONS[test.op]}, *test.args[::-1])
    return [(value, test), (cases(*rest), negation(test))]


def _interior(condition: Term, notation: Notation) -> Term:
    """A condition without the scores at its edge."""
    if condition.op in ("and", "or"):
        return connect(condition.op, *(_interior(part, notation) for part in condition.args))
    if notation.moves(condition):
        return relation(RELATIONS[condition.op] - {0}, *condition.args)
    return condition


def _by_piece(pieces: list[Piece], order: int) -> Term:
    parts = [t for piece in pieces for t in (piece.orders[order], connect("and", *piece.where))]
    return cases(*parts[:-1])


def _next_order(notation: Notation, piece: Piece, left: Term | None) -> Iterator[Working]:
    """Differentiates a piece once more: first its named quantities, and then the piece itself."""
    term, context = piece.orders[-1], piece.context
    model = call("list", *notation.scalar.definitions)
    names = tuple(d for d in notation.definitions if notation.moves(d.args[0]))
    for name, body in (d.args for d in names):
        if name not in piece.known and _uses(term, name, notation):
            working = Working(call("diff", name, Z), context)
            working.to(call("diff", body, Z), prose("definition of {}", name))
            Differentiation(Z, piece.known).carry_out(working)
            piece.known[name] = simplified(working, model, names).current
            yield working
    working = Working(left or call("diff", term, Z), context)
    through = [name for name in piece.known if name.value in term.names]
    outermost = len(through) == 1 and "z" not in term.names
    if outermost and term.size > 8:
        (name,) = through
        by_name = left is not None and left.args[0] is notation.ell and term is notation.formula
        outer = Working(call("diff", notation.ell if by_name else term, name), context)
        start = outer.current
        outer.to(call("diff", term, name), prose("definition of {}", notation.ell))
        Differentiation(name, {}).carry_out(outer)
        yield outer
        working.to(call("mul", start, call("diff", name, Z)), "chain rule")
        working.to(mul(outer.current, piece.known[name]), "both from above")
    else:
        is_first = len(piece.orders) == 1
        reason = prose("definition of {}", notation.ell) if is_first else "the slope, from above"
        working.to(call("diff", term, Z), reason)
        Differentiation(Z, piece.known).carry_out(working)
    piece.orders.append(simplified(working, model, names).current)
    yield working


def _uses(term: Term, name: Term, notation: Notation) -> bool:
    bodies = (d.args[1] for d in notation.definitions if d.args[0].value in term.names)
    return name.value in term.names or any(_uses(body, name, notation) for body in bodies)


def _derivatives(notation: Notation, pieces: list[Piece], left: Term) -> Iterator[Block]:
    if len(pieces) == 1 and not _has_kinks(notation):
        yield from (working.chain for working in _next_order(notation, pieces[0], left))
        return
    seen: set[Term] = set()
    for piece in pieces:
        yield say("Where {}:", listed(piece.where) if piece.where else "the loss is smooth")
        if len(piece.orders) == 1:
            yield Working(notation.ell, piece.context).to(piece.orders[0], "this piece").chain
        *earlier, last = _next_order(notation, piece, None)
        yield from (w.chain for w in earlier if w.steps and w.steps[0].claim not in seen)
        seen.update(w.steps[0].claim for w in earlier if w.steps)
        yield last.chain
    whole = Working(left, notation.scalar.assuming(*notation.analysis.off_kinks))
    yield say("Together, {}:", _away(notation))
    yield whole.to(_by_piece(pieces, len(pieces[0].orders) - 1), "the pieces above").chain


def _away(notation: Notation) -> Prose:
    if notation.analysis.pieces.kinks:
        return prose("away from the scores at which the formula changes")
    conditions = [with_names(c, notation.definitions) for c in notation.analysis.off_kinks]
    return prose("where {}", listed(conditions)) if conditions else prose("at every score")


def slope_section(notation: Notation, pieces: list[Piece], proves: Prover) -> tuple[Term, Section]:
    opening = "The weights act on the loss only through the score, so start with its slope in {}."
    blocks: list[Block] = [say(opening, Z)]
    if _has_kinks(notation):
        blocks = [say(opening + " Take one smooth piece at a time.", Z)]
    elif notation.analysis.off_kinks:
        blocks = [say(opening + " What follows holds {}.", Z, _away(notation))]
    blocks += _derivatives(notation, pieces, call("diff", notation.ell, Z))
    for kink in notation.analysis.pieces.kinks:
        blocks += _at_kink(notation, kink, proves)
    return _by_piece(pieces, 1), Section("The slope in the score", tuple(blocks))


def curvature_section(notation: Notation, pieces: list[Piece]) -> tuple[Term, list[Block]]:
    left = call("diff", call("diff", notation.ell, Z), Z)
    blocks = list(_derivatives(notation, pieces, left))
    return _by_piece(pieces, 2), blocks


def _at_kink(notation: Notation, kink: Kink, proves: Prover) -> list[Block]:
    context = notation.scalar.assuming(*kink.within, kink.place)
    if proves(FALSE, context):
        return []

    def there(slope: Term) -> Term:
        """Without the cases that cannot occur at the kink."""
        tests = {test for path, _ in branches(slope) for test in path}
        decided = {test: TRUE for test in tests if proves(test, context)}
        decided |= {negation(test): FALSE for test in decided}
        return with_names(simplest(fold(substitute(slope, decided))), notation.definitions)

    below, above, chosen = there(kink.below[1]), there(kink.above[1]), there(kink.slope)
    place = with_names(kink.place, notation.definitions)
    if NAN in subterms(below, above) or (kink.is_smooth and below is above):
        return []
    if not all(proves(call("==", slope, slope), context) for slope in (below, above)):
        return [say("At {} a side's slope may be infinite, and so may the code's.", place)]
    if kink.is_smooth:
        step = Step(call("==", below, above), prose("the slopes on either side"), context)
        return [say("At {} the pieces meet smoothly.", place), stated(step)]
    if not kink.is_continuous:
        text = (
            "At {} the pieces were not shown to meet, so the loss may jump. The code uses {} there."
        )
        return [say(text, place, prose("the slope {}", chosen))]
    between = connect(
        "and",
        call("<=", call("min", below, above), chosen),
        call("<=", chosen, call("max", below, above)),
    )
    kind = "a subgradient" if notation.analysis.convexity.verdict == "convex" else "between them"
    return [
        say(
            "At {} the loss has a kink, with slopes {} and {} on its two sides. "
            "The generated code uses {}, which is {}.",
            *(place, below, above, chosen, kind),
        ),
        stated(Step(between, prose("at the kink"), context)),
    ]
