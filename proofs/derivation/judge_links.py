"""Decides what one link of a chain is meant as, and has it judged as that."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from derive.errors import Undecided
from derive.expr.term import RELATIONS, ZERO, Syntax, has, symbol
from derive.extract.read_document import Script
from derive.parser.ast import (
    DERIVATIVES,
    OPTIMA,
    Definition,
    base,
    is_head,
    is_name,
    names_in,
)
from derive.parser.elaborate.derivatives import NOT_IN_TERMS
from derive.parser.elaborate.environment import Environment
from derive.parser.infer_layers import with_other_layers
from derive.printing.statement_echo import shown
from proofs.derivation import carried_errors, classify_claims, classify_definitions, up_to_constant
from proofs.derivation.accusations import RESTATED, is_restatement
from proofs.derivation.case_scope import InForce
from proofs.derivation.chains import (
    Chain,
    Link,
    abstract_functions,
    free_letters,
    has_derivative,
    is_derivative_of_constant,
)
from proofs.derivation.diagnose import Diagnosis, diagnose, diagnose_equation
from proofs.derivation.equation_steps import NO_SOLUTION, judge_step
from proofs.derivation.link_steps import (
    DEFINED_NOWHERE,
    Result,
    fails_for_matrices,
    judge_link,
    proved_at_once,
    undecided,
)
from proofs.derivation.other_views import proved_in_another_view
from proofs.derivation.rounding import as_plainly_rounded, judge_rounded
from proofs.derivation.solution_steps import Solving, is_premise
from proofs.derivation.unspecified import as_a_rule_in_primes
from proofs.timeouts import time_limit

MAX_STARTS = 6
CIRCULAR = "its definitions refer to each other in a circle"
_DEFINITION = Result("definition")
_NO_OPTIMUM = "an optimum is not evaluated"
_NO_EQUATION = "it is given as a solution, but no equation before it is in these letters"


def _repeatable(trial: Callable[[Environment], Result], environment: Environment) -> Result:
    return replace(trial(environment), again=trial)


class LinkJudge:
    """Remembers what earlier lines defined, assumed and set out to solve."""

    def __init__(self, script: Script, assume: Sequence[str]) -> None:
        self.in_force = InForce(script, assume)
        self.chains: list[Chain] = []
        self.variables = self.in_force.variables
        self.solving = Solving(self.chains, self.variables)
        self.patience = math.inf  # the seconds that one reading of a step may take
        self.met: set[str] = set()  # the letters of earlier lines
        self.optima: dict[Syntax, tuple[Syntax, int]] = {}  # by name, each with its section
        self.mentions_symmetry = any(line.hints.mentions_symmetry for line in script.lines)

    @property
    def environment(self) -> Environment:
        return self.in_force.environment

    def stop_solving(self) -> None:
        self.solving = Solving(self.chains, self.variables)

    def judged(self, link: Link) -> Result:
        environment, chain = self.environment, link.chain
        if link.line.declared and link.is_first and link.relation in RELATIONS:
            return self._as_declared(link)
        if special := self._in_a_looser_sense(link):
            return special
        if classify_definitions.is_noise_model(link):
            return Result("given", "the model")
        new = classify_definitions.new_definition(link, environment, self.met)
        if new and link.is_first and link.line.hints.draws and self.in_force.constrains(link.left):
            new = None  # it is offered as the solution of a premise
        is_named = bool(new and link.is_first and link.left in (new.head, new.head**2))
        if (
            new
            and is_named
            and (derivative := classify_claims.as_named_derivative(link, self.chains, environment))
        ):
            chain.is_derivative = True
            return self._define(new, chain, derivative)
        if new and not (is_named and self.solving.sources(link, environment)):
            if is_named and with_other_layers(environment, [link.left]).namesakes(new.name):
                if alike := proved_in_another_view(link, environment):
                    return self._define(new, chain, alike)
            if is_named and self.solving.is_said_to_solve(link, environment):
                return self._define(new, chain, undecided(_NO_EQUATION))
            claimed = classify_claims.as_already_meant(link, environment) if is_named else None
            return self._define(new, chain, claimed or _DEFINITION)
        if link.relation == "!=" and link.line.hints.in_general:
            return self._as_no_identity(link)
        if is_derivative_of_constant(link, environment):
            return Result("proved", "", (f"{shown(link.left.args[0])} to be a constant",))
        result = self._in_context_or_alone(link)
        if result.status == "proved" and chain.line.hints.of_any_matrices:
            result = fails_for_matrices(link.claim, environment) or result
        if result.status == "proved":
            self.in_force.renew(Definition(link.left, link.right).name)
            self.in_force.spend(link.claim)
            return result
        if is_restatement(link, environment):
            if carried := carried_errors.from_a_slip(link, self.chains, environment):
                return carried
        if classify_claims.is_a_passing_case(link):
            return Result("shown")
        is_old = self.in_force.may_be_replaced
        if classify_definitions.redefines(link, environment, result.is_foreign, is_old) or (
            classify_definitions.names_another_loss(link, self.chains)
        ):
            return self._define(Definition(link.left, link.right), chain)
        return self._as_equation(link, result) or self._excused(link, result) or result

    def _again(self, link: Link, rival: Environment) -> Result | None:
        sides = link.before, link.relation, link.side.readings
        named = {d.body for d in rival.reached([link.claim]) if not d.parameters}
        used = [body for body in self._starts(link) if body in named]
        try:
            found = proved_at_once(*sides, rival) or proved_in_another_view(link, rival)
            return found or judge_link(*sides, rival, [*used, link.chain.first])
        except RecursionError:
            return proved_in_another_view(link, rival)

    def _as_declared(self, link: Link) -> Result:
        if link.line.declared == "premise":
            self._take_for_granted(link)
            return Result("given")
        new = Definition(link.left, link.right)
        if (
            not is_head(link.left)
            or link.relation != "=="
            or self.environment.depends(new.body, new.name)
        ):
            return undecided("a definition has a name on its left, which its right does not use")
        return self._define(new, link.chain)

    def _take_for_granted(self, link: Link) -> None:
        if link.line.is_display or (link.following and link.following.follows):
            self.solving.begin(link)
        else:
            self.in_force.assume(link.claim)
            self.in_force.premises.append(link.claim)

    def _define(self, definition: Definition, chain: Chain, found: Result = _DEFINITION) -> Result:
        self.in_force.define(definition)
        chain.defines = chain.defines or definition.head
        return found

    def _as_no_identity(self, link: Link) -> Result:
        """The result for "in general a ≠ b", which says that the two can differ."""
        found = judge_link(link.before, "==", link.side.readings, self.environment, ())
        if found.status == "proved":
            return Result("refuted", "the sides are equal wherever they are defined")
        return Result("proved", found.detail) if found.status == "refuted" else found

    def _starts(self, link: Link) -> list[Syntax]:
        """What the author began from, as far as it bears on this step."""
        environment = self.environment
        letters = environment.letters([link.claim]) - {"n", "N", "m", "d"}
        own = [
            d
            for d in environment.definitions
            if not (d.parameters and base(d.name) in ("sigma", "g"))
        ]
        bodies = [d.body for d in own if environment.letters([d.body]) & letters]
        bodies = [body for body in bodies if not has(body, *DERIVATIVES, *OPTIMA)]
        return list(dict.fromkeys([*bodies[-MAX_STARTS:], link.chain.first]))

    def _in_context_or_alone(self, link: Link) -> Result:
        try:
            with time_limit(self.patience):
                result = self._as_identity(link, self.environment)
        except RecursionError:
            result = undecided(CIRCULAR)
        except Undecided as error:  # a view with less in force may be quicker
            result = undecided(str(error))
        if result.detail == DEFINED_NOWHERE:  # perhaps by a condition that has ended
            return proved_in_another_view(link, self.environment) or result
        if result.status == "proved":
            return replace(result, again=partial(self._again, link))
        found = proved_in_another_view(link, self.environment)
        found = found and replace(found, again=partial(self._again, link))
        if not found and NOT_IN_TERMS in result.detail:  # but it was rewritten so
            settled = [c for c in self.chains if c is not link.chain and not c.rests_on]
            rewritten = carried_errors.as_rewritten(settled, self.environment)
            found = proved_at_once(link.before, link.relation, link.side.readings, rewritten)
            found = found and replace(found, again=partial(self._as_rewritten, link, settled))
        return found or result

    def _as_rewritten(self, link: Link, chains: list[Chain], rival: Environment) -> Result | None:
        return self._again(link, carried_errors.as_rewritten(chains, rival))

    def _as_identity(self, link: Link, environment: Environment) -> Result:
        result = judge_link(
            link.before, link.relation, link.side.readings, environment, self._starts(link)
        )
        left, right = (free_letters(side, environment) for side in (link.left, link.right))
        strangers = (
            (right - left) | (left & {"d"}) if link.is_first else (right ^ left)
        ) - self.met
        if result.status != "proved" and strangers and (left or not link.is_first):
            reason = f"{shown(symbol(min(strangers)))} is not defined"
            return undecided(reason, is_foreign=True)
        return result

    def _as_equation(self, link: Link, identity: Result) -> Result | None:
        environment, solving, line = self.environment, self.solving, link.line
        if solving.sets_to_zero(link, environment):
            if again := solving.as_rewritten(link, environment):
                return again
            solving.begin(link)
            if classify_claims.holds_nowhere(link, environment):
                return undecided("it is taken as an equation to solve, but holds nowhere")
            return Result("given", "set to 0")
        if link.left.op == "apply" and is_restatement(link, environment) and link.right.names:
            if not line.follows:
                return None
        sources = (
            solving.sources(link, environment) if link.is_first or link.chain.is_equation else []
        )
        is_fresh = not sources or (line.hints.grants and not line.hints.sets_to_zero)
        result, equation, source = self._from_an_equation(link) if sources else (None, ZERO, ZERO)
        if result and result.detail == NO_SOLUTION and is_name(link.left) and not link.right.names:
            self.stop_solving()  # its unknown has been given a value since
            return self._define(Definition(link.left, link.right), link.chain)
        if (
            (link.is_first or link.chain.is_granted)
            and is_fresh
            and not (result and result.status == "proved")
            and is_premise(link, environment)
        ):
            return self._as_premise(link)
        is_claim = not link.is_first or (
            has_derivative(link.left, environment) and link.right is not ZERO
        )
        if result is None or (is_claim and result.status == "refuted"):
            return None
        if is_claim:
            return result if result.status == "proved" or not link.is_first else identity
        solving.go_on(equation, link.chain, source)
        solving.before_slip = source if result.status == "refuted" else None
        if is_name(link.left) and equation.args[0] is not link.left:
            self.in_force.define(Definition(link.left, link.right))  # θ̂, for later use
        return replace(result, claim=None, source=source)

    def _from_an_equation(self, link: Link) -> tuple[Result, Syntax, Syntax]:
        try:
            with time_limit(self.patience):
                return self.solving.step(link, self.environment, self._starts(link))
        except Undecided as error:
            return (
                undecided(str(error)),
                link.claim,
                self.solving.sources(link, self.environment)[0],
            )

    def _as_premise(self, link: Link) -> Result | None:
        is_said = classify_claims.is_said_to_be_a_premise(link, self.environment)
        if classify_claims.holds_nowhere(link, self.environment):
            return undecided("it is taken as a premise, but holds nowhere") if is_said else None
        self._take_for_granted(link)
        is_old = free_letters(link.claim, self.environment) <= self.met
        uses_a_definition = any(map(self.environment.namesakes, names_in(link.claim)))
        could_be_a_step = uses_a_definition or (link.line.is_display and link.right is ZERO)
        if is_old and could_be_a_step and link.relation == "==":
            if not link.line.hints.grants:  # a wrong step would look the same
                return undecided(
                    "it does not follow from what came before; if it is a premise, add {premise}"
                )
        link.chain.is_granted = is_said and not link.line.is_display
        return Result("given")

    def _in_a_looser_sense(self, link: Link) -> Result | None:
        """The result for optima, an approximation, or equality up to a constant."""
        environment, line = self.environment, link.line
        if link.left.op in OPTIMA and link.right.op in OPTIMA:
            return _repeatable(
                partial(up_to_constant.judge_optima, link.left, link.right), environment
            )
        if link.left.op in OPTIMA or link.right.op in OPTIMA:
            return self._as_named_optimum(link)
        if link.relation == "≈":
            return _repeatable(
                partial(judge_rounded, link.left, link.right, link.side.text), environment
            )
        known = {"C"} if free_letters(link.chain.first, environment) & {"C"} else set()
        left, right = (
            up_to_constant.without_constant(t, environment, known) for t in (link.left, link.right)
        )
        if link.relation == "==" and has_derivative(link.chain.first, environment):
            return None  # a derivative has no constant to drop
        is_loose = (left, right) != (link.left, link.right)
        is_by_word = not is_loose and line.hints.drops_constants
        is_loose |= is_by_word
        if not (link.relation == "∝" or (link.relation == "==" and is_loose)):
            return None
        if classify_definitions.is_free(left, right, environment):
            return self._define(Definition(left, right), link.chain)
        first = (
            link.chain.first.args[0] if link.chain.first.op in ("log", "neg") else link.chain.first
        )
        own = set(map(base, names_in(*first.args[1:]))) if first.op == "apply" else set()
        variables = own & self.variables or own or self.variables
        trial = partial(up_to_constant.judge_up_to_constant, left, link.relation, right, variables)
        result = trial(environment) if is_by_word else _repeatable(trial, environment)
        if result.status == "refuted" and (is_by_word or link.relation == "∝"):
            scaled = up_to_constant.judge_same_optimum(left, right, variables, environment)
            if scaled.status == "proved":
                result = (
                    scaled
                    if is_by_word
                    else undecided("it holds only up to a term as well as a factor")
                )
        if len(variables) > 1 or not own:
            result = replace(result, doubt="it is not clear what the constant does not depend on")
        if (
            link.is_first
            and result.status != "proved"
            and is_head(left)
            and not environment.depends(right, Definition(left, right).name)
        ):
            self.in_force.define(Definition(left, right))
        return result

    def _as_named_optimum(self, link: Link) -> Result:
        """The result for `ŵ = argmin ...`, which must agree with what the name meant before."""
        name, optimum = sorted((link.left, link.right), key=lambda side: side.op in OPTIMA)
        old, section = self.optima.get(name, (None, link.line.section))
        hints = link.line.hints
        is_drawn = hints.concludes or hints.equals or hints.recalls
        is_new = (section != link.line.section or hints.defines_anew) and not (old and is_drawn)
        known = self.environment.namesakes(Definition(name, optimum).name) if is_head(name) else []
        is_known = not (is_new or all(map(self.in_force.is_outdated, known)))
        if link.relation != "==" or not is_head(name) or is_known:
            return undecided(_NO_OPTIMUM)
        self.optima[name] = optimum, link.line.section
        if old is None or is_new:
            return _DEFINITION
        found = _repeatable(partial(up_to_constant.judge_optima, old, optimum), self.environment)
        return found if found.status == "proved" else undecided(RESTATED)

    def _excused(self, link: Link, result: Result) -> Result | None:
        """The result if the step rests on something else, such as rounding or an earlier slip."""
        environment, chain = self.environment, link.chain
        if link.relation == "==" and re.search(r"\d\.\d", link.side.text):
            if not (
                rounded := judge_rounded(link.left, link.right, link.side.text, environment)
            ).is_foreign:
                again = partial(as_plainly_rounded, link.left, link.right, link.side.text)
                return replace(rounded, again=again)
        carried = carried_errors.past_the_slip(link, environment, self._starts(link))
        if carried := carried or carried_errors.from_a_slip(link, self.chains, environment):
            return carried
        if (
            result.is_foreign
            and (informed := classify_definitions.with_later_definitions(link, environment))
            != environment
        ):
            if not (found := self._as_identity(link, informed)).is_foreign:
                doubt = "it uses a name that is defined only later"
                return replace(found, doubt=doubt, environment=informed)
        if result.status == "undecided" and (general := as_a_rule_in_primes(link, environment)):
            return general
        is_restated = is_head(chain.first) and environment.definition(
            Definition(chain.first, ZERO).name
        )
        name = chain.defines or (chain.first if is_restated and not link.is_first else None)
        unknown, later = (abstract_functions(t, environment) for t in (link.left, link.right))
        if (
            name
            and unknown - later
            and not environment.depends(link.right, Definition(name, ZERO).name)
        ):
            self.in_force.define(Definition(name, link.right))
            return Result("given", "the model")
        if result.status == "undecided" and classify_claims.is_a_granted_derivative(
            link, environment
        ):
            chain.rests_on = link.side.place.line
            return Result("given", "it is about functions that are not defined")
        if result.status != "refuted":
            return None
        if chain.links == 1 and link.line.continues and not chain.line.prose.strip():
            for other in self.chains[-2:-1]:  # a reason may be set on a row of its own
                if same := proved_at_once(
                    other.last, link.relation, link.side.readings, environment
                ):
                    return replace(same, claim=None, detail="it goes on from the chain before")
        labelled = carried_errors.with_usual_labels(link, environment, self._as_identity)
        return labelled or carried_errors.with_symmetry(
            link, environment, self._as_identity, self.mentions_symmetry
        )

    def diagnosis(self, link: Link, result: Result) -> Diagnosis:
        environment, starts = result.environment or self.environment, self._starts(link)
        if link.relation != "==" or has(link.claim, *OPTIMA):
            return Diagnosis()

        def holds(side: Syntax) -> bool:
            return judge_link(link.before, "==", [side], environment, starts).status == "proved"

        def follows(equation: Syntax) -> bool:
            assert result.source
            found = judge_step(result.source, [equation], self.variables, environment, starts)
            return found.status == "proved"

        if result.source and self.solving.equation:
            return diagnose_equation(self.solving.equation, environment, follows)
        named = environment.definition(link.left) if link.left.op == "sym" else None
        return diagnose(named.body if named else link.left, link.right, environment, holds)
