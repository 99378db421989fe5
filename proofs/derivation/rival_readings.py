"""Whether a proof rests on a guess.

The reader may guess in order to find a proof. The step is then tried again in each rival reading,
and is called proved only if it holds in all of them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from derive.errors import BadInput
from derive.expr.term import RELATIONS, ZERO, Syntax, has, subterms, symbol
from derive.extract.read_document import Script
from derive.parser.ambiguous_spellings import doubtful_spelling
from derive.parser.ast import BIG, DERIVATIVES, UNSTATED, base, is_head, is_name, names_in
from derive.parser.elaborate.environment import Environment
from derive.parser.elaborate.subscripts import COUNTERS
from derive.parser.infer_shapes import rank_key, symbolic_indices
from derive.printing.statement_echo import shown
from proofs.derivation.case_scope import InForce
from proofs.derivation.chains import Link, Rival, held_fixed
from proofs.derivation.link_steps import Result, needed_of, proved_at_once
from proofs.derivation.obligations import obligation_for

AS_READ = "it holds only as it is read here; if that is what is meant, add {reading}"
_NAMED_SET = r"(?:\\in\b|∈)\s*(?:\\mathbb|[A-Zℂℍ])"
_COUNTS = {*"NKT"}
_VECTORS = {*"uvwx", "theta", "beta"}


class Guesses:
    """Knows what the document says of its letters, outside the formulas that are judged."""

    def __init__(self, script: Script, in_force: InForce) -> None:
        self.in_force = in_force
        self.arrays, self.functions = script.arrays, script.functions
        self.members = {  # of sets that were not read and may not be real, each with its sentence
            name: line.sentence
            for line in reversed(script.lines)
            if re.search(_NAMED_SET, line.text)
            for name in names_in(*line.subjects)
            if name.value not in tuple("ijk")
        }
        self.derivatives = {
            (line.section, *map(base, part.args))
            for line in script.lines
            for part in subterms(*(term for side in line.sides for term in side.readings[:1]))
            if part.op in DERIVATIVES and is_name(part.args[1]) and is_head(part.args[0])
            if base(part.args[1]) not in map(base, names_in(*part.args[0].args[1:]))
        }

    def behind(self, link: Link, proved: Result, environment: Environment) -> str:
        """What a proof rests on that nobody stated, if anything. It was found in `environment`."""
        if spelling := doubtful_spelling(f"{link.chain.text} = {link.side.text}"):
            return f"{spelling}; if it is read rightly, add {{reading}}"
        so_far = {name for name, k in self.members.items() if k <= link.line.sentence + 1}
        if members := sorted(map(shown, so_far.intersection(names_in(link.claim)))):
            return f"the set of {members[0]} was not read; if it is real, add {{reading}}"
        if may_be_imaginary(link.claim, environment):
            return "i may be the imaginary unit; if it is real, add {reading}"
        if (again := proved.again) is None:
            return AS_READ

        def holds(rival: Environment) -> bool:
            found = again(rival)
            return found is not None and found.status == "proved"

        literal = replace(environment, is_literal=True)
        terms = [link.claim, *filter(None, [proved.source])]
        rivals = [
            Rival(literal, AS_READ),
            *self.in_force.without_lifted(link, literal),
            *in_other_shapes(terms, literal, self.arrays),
            *(in_other_shapes([proved.part], literal, self.arrays) if proved.part else ()),
        ]
        return (
            _narrowed_range(link, proved, environment)
            or _weak_middle(link, literal)
            or _vanishing(link, environment)
            or self._hidden_path(link, environment)
            or first_failure(rivals, holds)
        )

    def _hidden_path(self, link: Link, environment: Environment) -> str:
        """Why a derivative may have a path that the proof did not follow."""
        claim, problem = link.claim, "it takes {} not to depend on {}; if so, add {{reading}}"
        # An equation in three of the step's letters is a surface, such as a decision boundary.
        equations = (a for a in environment.assumptions if a.op == "==")
        ties = [environment.letters([a]) & environment.letters([claim]) for a in equations]
        together = [{*map(base, names_in(*d.parameters))} for d in environment.reached([claim])]
        for letter, variable in held_fixed(claim, environment):
            is_said = letter in self.functions and variable in (
                self.functions[letter] or {variable}
            )
            is_written = (link.line.section, letter, variable) in self.derivatives
            is_tied = is_said or is_written or any({letter, variable} == tie for tie in ties)
            if is_tied and not any({letter, variable} <= own for own in together):
                return problem.format(letter, variable)
        for body in (part.args[0] for part in subterms(claim) if part.op == "diff"):
            if is_name(body) and not environment.namesakes(body):
                if others := self.functions.get(base(body), set()) - environment.letters([claim]):
                    return problem.format(shown(body), min(others))
        return ""


def may_be_imaginary(claim: Syntax, environment: Environment) -> bool:
    """Whether it has an i that is a number, and that its author neither bounds nor counts with."""
    i = symbol("i")
    counted = (t.args[1:] for t in (*environment.seen, *subterms(claim)) if t.op in ("sub", *BIG))
    is_real = any(i in own for own in counted) or i in names_in(*environment.assumptions)
    is_real = is_real or "i" in environment.reals or bool(environment.definition(i))
    return i in names_in(claim) and not is_real


def _narrowed_range(link: Link, proved: Result, environment: Environment) -> str:
    """Why a proof does not cover the range that the author gave a letter."""
    bounded = {base(name) for name in names_in(*environment.assumptions)}
    ranged = environment.reals | bounded | link.chain.line.hints.quantified(link.claim.names)
    narrowed = needed_of(ranged, proved, environment)
    return (
        narrowed and f"it holds only if {narrowed}, which its range does not say; add {{reading}}"
    )


def _vanishing(link: Link, environment: Environment) -> str:
    """Why a derivative that is worked out may be misread, since it would hold with any slip."""
    is_worked_out = has(link.left, *DERIVATIVES) and link.right.names
    if not is_worked_out or link.relation != "==" or ZERO in subterms(link.right):
        return ""
    is_zero = any(
        proved_at_once([side], "==", [ZERO], environment) for side in link.claim.args[::-1]
    )
    return "both sides are 0 as they are read; if that is meant, add {reading}" if is_zero else ""


def _weak_middle(link: Link, environment: Environment) -> str:
    """Why the sides around one may not be related, though each is to that one."""
    chain = link.chain
    is_sound = chain.earlier and not (chain.is_unsettled or chain.rests_on or chain.defines)
    if not (is_sound and link.relation in RELATIONS):
        return ""
    around = set(subterms(*environment.with_bodies([chain.earlier[-1], link.right])))
    own = (t for t in subterms(link.left) if t.op in ("log", "sqrt") and t not in around)
    sums = (t for t in subterms(link.left) if t.op in BIG and t.args[3] is UNSTATED)
    if any(t.args[1].value in COUNTERS or t.args[1] not in names_in(t) for t in sums):
        problem = "the sum before it may have been read with two lengths; write its limits"
    elif link.left.rational is not None and "." in chain.text:
        problem = "it goes on from a rounded number; if that is meant, add {reading}"
    elif any(t.args[0].op == "sym" and not environment.namesakes(t.args[0]) for t in own):
        problem = "the side before it has a smaller domain than its neighbours; add {reading}"
    else:
        return ""
    holds = proved_at_once(chain.earlier[-1:], link.relation, link.side.readings, environment)
    return "" if holds else problem


def first_failure(rivals: Iterable[Rival], holds: Callable[[Environment], bool]) -> str:
    return next((rival.problem for rival in rivals if not holds(rival.environment)), "")


def in_other_shapes(
    terms: Sequence[Syntax], environment: Environment, mentioned: Mapping[str, int]
) -> Iterator[Rival]:
    """The readings in which letters that were taken for numbers are vectors or matrices.

    `mentioned` has the rank of each letter that stands in the prose beside a word such as "vector".
    """
    parts = list(subterms(*environment.with_bodies(terms)))
    guessed = environment.ranks_for(terms)
    fixed = {part.args[3] for part in parts if part.op in BIG}
    fixed |= {part.args[0] for part in parts if part.op == "apply"}
    divisors = (part.args[1] for part in parts if part.op == "div")
    fixed |= {n for d in divisors for n in (d, *d.args * (d.op in ("add", "mul", "pow")))}
    numbers = {
        name
        for name in names_in(*environment.with_bodies(terms))
        if len(symbolic_indices(name)) <= base(name).isupper() and name not in fixed
        if not (
            environment.namesakes(name) or guessed.rank(name) or _is_a_number(name, environment)
        )
    }
    capitals = {n for n in numbers if base(n)[0].isupper() and base(n)[0] not in _COUNTS}
    beside_a_dot = {
        factor
        for part in parts
        for k, sign in enumerate(part.args)
        if (sign.op, sign.value) == ("times", "·")
        for factor in (part.args[k - 1], part.args[k + 1])
    }
    is_inner = all(is_name(factor) and base(factor) in _VECTORS for factor in beside_a_dot)
    dotted = beside_a_dot & numbers if is_inner else set()
    said = {rank_key(name): mentioned[base(name)] for name in numbers if base(name) in mentioned}
    matrices, vectors = (
        dict.fromkeys(map(rank_key, capitals), 2),
        dict.fromkeys(map(rank_key, dotted), 1),
    )
    for ranks, names in ((said, said), (matrices, capitals), (vectors, dotted)):
        rival = replace(environment, ranks={**ranks, **environment.ranks})
        if ranks and (ranks is said or (len(names) > 1 and _makes_sense(terms, rival))):
            listed = ", ".join(sorted(shown(name) for name in numbers if rank_key(name) in ranks))
            kind = "matrices" if 2 in ranks.values() else "vectors"
            problem = f"it is true of numbers, but was not proved of {kind}"
            yield Rival(rival, f"{problem}; for numbers, add {{assume {listed} in R}}")


def _is_a_number(name: Syntax, environment: Environment) -> bool:
    """Whether the author said so, or bounded it as only a number is bounded."""
    bounds = (a for a in environment.assumptions if a.op in ("<", "<=", ">", ">=", "or"))
    return base(name) in environment.reals or symbol(base(name)) in names_in(*bounds)


def _makes_sense(terms: Sequence[Syntax], environment: Environment) -> bool:
    try:
        return not obligation_for(terms, environment).elaborated.doubts
    except BadInput:
        return False
