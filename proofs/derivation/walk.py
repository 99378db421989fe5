"""Goes through a derivation, deciding what each line is and having it judged as that."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from derive.functions import exp
from derive.statement.conditions import Conditions
from derive.statement.display import shown
from derive.statement.setting import Setting
from derive.statement.syntax import (
    DERIVATIVES,
    Definition,
    base,
    has,
    is_head,
    is_name,
    key,
    names_in,
)
from derive.statement.usage import Usage
from derive.term import RELATIONS, ZERO, Term, call, connect, rewrite, substitute, subterms, symbol
from derive.written import cues
from derive.written.script import Line, Script, Side
from derive.written.sources import HEADING
from proofs.derivation.constants import OPTIMA, judge_optima, judge_up_to_constant
from proofs.derivation.equations import judge_step, solved_name
from proofs.derivation.links import Result, judge_link, judge_rounded, undecided
from proofs.derivation.posing import MAX_STARTS
from proofs.derivation.scope import Scope
from proofs.derivation.slips import diagnose
from proofs.findings import Finding, Outcome
from proofs.prover import Verdict

MAX_DIAGNOSES = 3
MAX_SLOPES = 3
_SIGNS = {"==": "=", "=!": "=", "<=": "≤", ">=": "≥", "!=": "≠"}
_CONSTANT = re.compile(r"(?:const(?:ant)?s?|C|c)(?:_.*)?")


@dataclass
class Chain:
    line: Line
    first: Term
    last: tuple[Term, ...]  # the readings of its latest side
    links: int = 0
    defines: Term | None = None
    is_equation: bool = False
    has_constant: bool = False
    doubted_at: int | None = None  # the line of a step that was wrong, or only given


@dataclass
class Link:
    chain: Chain
    line: Line
    side: Side
    following: Line | None

    @property
    def relation(self) -> str:
        return "==" if self.side.relation in ("=!", ":=", "←") else self.side.relation

    @property
    def left(self) -> Term:
        return self.chain.last[0]

    @property
    def right(self) -> Term:
        return self.side.readings[0]

    @property
    def claim(self) -> Term:
        return call(self.relation, self.left, self.right)

    @property
    def is_first(self) -> bool:
        return not self.chain.links


class Walk:
    def __init__(self, script: Script, assume: Sequence[str]) -> None:
        self.lines = script.lines
        self.scope = Scope(Setting(seen=script.seen, bold=frozenset(script.usage.bold)))
        for text in assume:
            conditions = Conditions()
            conditions.read(text, script.usage)
            self.scope.declare(conditions)
        check_consistent(self.scope.setting)
        self.ahead: list[Line] = []
        self.chains: list[Chain] = []
        self.equation: Term | None = None  # the one being solved
        self.solved: list[Term] = []  # how earlier ones ended
        self.met: set[str] = set()  # the letters of earlier lines
        self.stated: set[str] = set()
        self.diagnoses = 0

    @property
    def setting(self) -> Setting:
        return self.scope.setting

    def findings(self) -> Iterator[Finding]:
        for position, line in enumerate(self.lines):
            self.ahead = self.lines[position + 1 :]
            self.scope.reach(line)
            if cues.NEW_PROBLEM.search(line.prose):
                self.chains, self.equation, self.solved = [], None, []
            yield from self._line(line)
            terms = [side.readings[0] for side in line.sides if side.readings]
            self.met |= set(map(base, names_in(*terms)))

    def _line(self, line: Line) -> Iterator[Finding]:
        if not line.sides:
            self.scope.declare(line.conditions)
            if line.text:
                yield Finding(
                    "given",
                    " and ".join(map(shown, line.conditions.terms)) or line.text,
                    **line.place._asdict(),
                )
            return
        if condition := self._as_condition(line):
            yield Finding("given", shown(condition), **line.place._asdict())
            return
        chain = self._chain_before(line) if line.continues else None
        following = next((later for later in self.ahead if later.sides and not later.role), None)
        for side in line.sides:
            if not side.readings:
                is_remark = line.role == "justifies"
                detail = f"column {side.place.column}: {side.problem}"
                yield Finding(
                    "shown" if is_remark else "unread", side.text, detail, **side.place._asdict()
                )
                if chain is None and not line.continues:
                    self.chains.append(Chain(line, ZERO, ()))
                    chain = self.chains[-1]
            elif chain is None or not chain.last:
                yield from self._start(line, side, is_orphan=line.continues and chain is None)
                chain = self.chains[-1]
            else:
                link = Link(chain, line, side, following if side is line.sides[-1] else None)
                chain.last, finding = self._link(link)
                chain.links += 1
                yield finding
        if not line.role:
            self.scope.mark_used()

    def _chain_before(self, line: Line) -> Chain | None:
        """A display goes on from the last display, past any formula in the prose between."""
        own = [c for c in self.chains if not c.line.role]
        displayed = [c for c in own if c.line.is_display] if line.is_display else []
        return next(reversed(displayed or own), None)

    def _start(self, line: Line, side: Side, is_orphan: bool) -> Iterator[Finding]:
        before = self._chain_before(line)
        self.chains.append(Chain(line, side.readings[0], side.readings))
        place = side.place._asdict()
        if is_orphan:
            yield Finding(
                "undecided", f"= {shown(side.readings[0])}", "nothing stands before it", **place
            )
        elif (
            before
            and before.last
            and cues.EQUALS.search(line.words)
            and not is_head(side.readings[0])
            and len(line.sides) == 1
        ):
            yield self._link(Link(before, line, replace(side, relation="=="), None))[1]
        elif len(line.sides) == 1:
            yield Finding("shown", shown(side.readings[0]), **place)

    # Conditions

    def _as_condition(self, line: Line) -> Term | None:
        """Takes in such as `0 < p < 1`, `y = 1` and `i ≠ j`, unless they are claims."""
        sides = line.sides
        if line.continues or line.follows or not sides[1:] or not all(s.readings for s in sides):
            return None
        terms = [side.readings[0] for side in sides]
        pairs = zip(sides[1:], terms, terms[1:], strict=False)
        parts = [call(side.relation, a, b) for side, a, b in pairs]
        if any(part.op not in RELATIONS for part in parts) or has(
            call("and", *parts), *DERIVATIVES
        ):
            return None
        condition, setting = connect("and", *parts), self.setting
        names = list(names_in(*terms))
        is_cued = line.role == "restricts" or bool(cues.CONDITIONAL.search(line.words[-40:]))
        is_cued &= not (self.ahead and self.ahead[0].follows) and bool(names)
        is_defined = any(setting.definition(name, called=True) for name in names) or has(
            condition, "apply"
        )
        is_simple = all(
            is_name(t) or not t.names or (t.op in ("abs", "neg") and is_name(t.args[0]))
            for t in terms
        )
        if all(part.op == "==" for part in parts):
            is_index = (
                len(terms) == 2
                and all(t.op == "sym" for t in terms)
                and terms[0].value in "ijkl"
                and len(terms[1].value) == 1
            )
            is_value = len(terms) == 2 and is_name(terms[0]) and not terms[1].names
            is_solution = self.equation is not None and base(
                names[0] if names else symbol("")
            ) in setting.letters([self.equation])
            if not (
                is_index
                or (is_value and (is_cued or not (is_defined or is_solution or line.is_display)))
            ):
                return None
        elif "==" in (part.op for part in parts) or not names:
            return None
        elif not (
            (is_cued and not line.is_display)
            or (is_simple and not is_defined and not self._is_solving(line))
        ):
            if not (cues.BRANCHES.search(line.words[-20:]) and is_cued):
                return None
        if condition.op == "==" or cues.BRANCHES.search(line.words) or line.role == "restricts":
            self.scope.open(condition, line)
        else:
            self.scope.assume(condition)
        return condition

    def _is_solving(self, line: Line) -> bool:
        return line.is_display and self.equation is not None and self.equation.op != "=="

    # One link of a chain

    def _link(self, link: Link) -> tuple[tuple[Term, ...], Finding]:
        """The readings of the new side that go on, and what was found."""
        outcome = self._outcome(link)
        reading = (
            outcome.reading if isinstance(outcome, Result) and outcome.status == "proved" else None
        )
        sign = _SIGNS.get(link.side.relation, link.side.relation)
        text = f"{shown(link.left) + ' ' if link.is_first else ''}{sign} {shown(reading or link.right)}"
        place = link.side.place._asdict()
        if not isinstance(outcome, Result):
            return link.side.readings, Finding(outcome[0], text, outcome[1], **place)
        taken = [note for note in outcome.taken if note not in self.stated]
        self.stated.update(taken)
        finding = replace(Finding.of(outcome.verdict, text, taken), **place)
        if outcome.status == "refuted":
            link.chain.doubted_at = link.side.place.line
            finding = self._diagnosed(link, finding)
        is_own = reading in link.side.readings
        return ((reading,) if reading and is_own else link.side.readings), finding

    def _outcome(self, link: Link) -> Result | tuple[Outcome, str]:
        left, right, chain = link.left, link.right, link.chain
        if left.op in OPTIMA and right.op in OPTIMA:
            return judge_optima(left, right, self.setting)
        if left.op in OPTIMA or right.op in OPTIMA:
            return (
                ("definition", "")
                if is_head(left) or is_head(right)
                else undecided("an optimum is not evaluated")
            )
        if link.relation == "≈":
            return self._rounded(link) or undecided(
                "an approximation is judged only to the decimals shown"
            )
        if link.is_first and (update := _as_update(link)):
            chain.last = (update,)
            left = update
        if loose := self._up_to_constant(link):
            return loose
        if self._define(link):
            return "definition", ""
        result = self._identity(link)
        if result.status == "proved":
            return result
        if (
            link.is_first
            and is_head(left)
            and link.relation == "=="
            and self._redefines(link, result)
        ):
            self.scope.define(Definition(left, right))
            chain.defines = left
            return "definition", ""
        return self._as_equation(link, result) or self._excused(link, result) or result

    def _starts(self, link: Link) -> list[Term]:
        """What the author began from, as far as it bears on this step."""
        setting = self.setting
        letters = setting.letters([link.claim])
        heads = [
            d.body
            for d in setting.definitions
            if setting.letters([d.body]) & letters
            and not has(d.body, *DERIVATIVES)
            and not _is_generic(d)
        ]
        return list(dict.fromkeys([*heads[-MAX_STARTS:], link.chain.first]))

    def _identity(self, link: Link, setting: Setting | None = None) -> Result:
        setting = setting or self.setting
        result = judge_link(
            link.chain.last, link.relation, link.side.readings, setting, self._starts(link)
        )
        if result.status == "proved":
            return result
        strangers = setting.letters([link.right]) - setting.letters([link.left]) - self.met
        strangers -= {base(d.name) for d in setting.definitions} | {
            "I",
            "delta",
            "sigma",
            "X",
            "x",
            "n",
        }
        strangers = {s for s in strangers if not s.endswith("_bar")}
        if strangers and link.left.names:
            return undecided(f"{shown(symbol(min(strangers)))} is not defined", is_foreign=True)
        return result

    # Definitions

    def _define(self, link: Link) -> bool:
        """Defines the name on either side, if it has no meaning yet."""
        if link.relation != "==" or link.side.relation == "=!":
            return False
        setting, head, body = self.setting, link.left, link.right
        if (
            link.is_first
            and head.op == "log"
            and is_head(head.args[0])
            and base(head.args[0]) in ("L", "P", "p")
            and base(head.args[0]) not in self.met
        ):
            head, body = head.args[0], exp(body)
        if not (is_head(head) and self._is_free(head, body)) or not (
            link.is_first or base(head) not in self.met or link.chain.defines
        ):
            is_new = is_head(body) and base(body) not in self.met and not link.is_first
            if not (
                is_new or (is_head(body) and has(head, *DERIVATIVES) and base(body) not in self.met)
            ) or not self._is_free(body, head):
                return False
            if (
                (body.op == "sym"
                and body.value in ("n", "I"))
                or base(body).endswith("_bar")
                or base(body) in setting.letters([head])
            ):
                return False
            head, body = body, head
        elif link.is_first and self._equations_for(link):
            return False
        self.scope.define(Definition(head, body))
        link.chain.defines = link.chain.defines or head
        return True

    def _is_free(self, head: Term, body: Term) -> bool:
        setting, name = self.setting, Definition(head, body).name
        if setting.definition(name, called=head.op == "apply") or setting.depends(body, name):
            return False
        is_built_from = any(base(n) == base(name) for n in names_in(*setting.with_bodies([body])))
        return is_built_from or not setting.namesakes(name)

    def _redefines(self, link: Link, result: Result) -> bool:
        """Whether a name that has a meaning is being given another, rather than rewritten."""
        setting, line = self.setting, link.line
        name = Definition(link.left, link.right).name
        old = setting.definition(name, called=link.left.op == "apply")
        if setting.depends(link.right, name) or not (old or setting.namesakes(name)):
            return False
        if old and (
            key(old.name) != key(name)
            or (old.parameters and link.left.op == "apply" and old.head is not link.left)
        ):
            if not cues.DEFINES.search(line.words):
                return False
        if link.side.relation == ":=" and not base(name).endswith("_new"):
            return True
        words = line.words if line.prose.strip() or not line.is_display else ""
        if base(name).endswith("_new"):
            return (
                not (old and has(old.body, *DERIVATIVES))
                or has(link.right, *DERIVATIVES)
                or HEADING in line.prose
            )
        if cues.DEFINES.search(words) or cues.NEW_PROBLEM.search(line.prose) or result.is_foreign:
            return True
        if not link.right.names and not (old and old.body.names):
            return True
        if HEADING in line.prose and not cues.REWRITES.search(line.prose):
            return True
        return bool(
            setting.letters([link.right])
            - setting.letters([link.left])
            - {"n", "X", "sigma", "I"}
            - {base(d.name) for d in setting.definitions}
        )

    # Equations

    def _equations_for(self, link: Link) -> list[Term]:
        """The earlier equations, and slopes set to 0, from which this line may be meant to follow."""
        line, setting = link.line, self.setting
        if link.relation not in RELATIONS or line.role == "explains":
            return []
        found = [self.equation] if self.equation else []
        is_cued = cues.SETS_TO_ZERO.search(line.prose[-200:] + line.words) or line.follows
        if is_cued or ZERO in (link.left, link.right):
            slopes = [
                c
                for c in self.chains
                if c is not link.chain
                and c.last
                and c.links
                and not c.is_equation
                and _is_slope(c.first, setting)
            ]
            found += [call("==", chain.last[0], 0) for chain in reversed(slopes[-MAX_SLOPES:])]
        if cues.DEFINES.search(line.words) and not is_cued and is_head(link.left):
            return []
        return [equation for equation in found if self._is_about(link.claim, equation)]

    def _is_about(self, claim: Term, equation: Term) -> bool:
        setting = self.setting
        known = setting.letters([equation, *self.solved]) | {"n", "N", "m", "I", "X", "sigma"}
        letters = setting.letters([_without_hats(claim, equation, setting)]) - {
            base(d.name) for d in setting.definitions
        }
        return bool(letters) and {letter.removesuffix("_bar") for letter in letters} <= known | {
            k.removesuffix("_bar") for k in known
        }

    def _as_equation(self, link: Link, identity: Result) -> Result | tuple[Outcome, str] | None:
        chain = link.chain
        if self._sets_to_zero(link):
            return self._given(link, "set to 0")
        equations = self._equations_for(link) if link.is_first or chain.is_equation else []
        if link.is_first and not equations and self._is_premise(link):
            if not link.line.is_display and not (link.following and link.following.follows):
                self.scope.assume(link.claim)
                return "given", ""
            return self._given(link, "")
        if not equations:
            return None
        result, claim = self._step(link, equations)
        is_slope = link.is_first and _is_slope(link.left, self.setting) and link.right is not ZERO
        if result.status != "proved" and (is_slope or not link.is_first):
            return identity if result.status == "refuted" or is_slope else result
        if (
            result.status == "refuted"
            and link.is_first
            and not link.line.follows
            and self._is_premise(link)
            and cues.SUPPOSES.search(link.line.words)
            and not cues.SETS_TO_ZERO.search(link.line.words)
        ):
            return self._given(link, "")
        if link.is_first:
            if self.equation and not self._is_about(claim, self.equation):
                self.solved.append(self.equation)
            self.equation, chain.is_equation = claim, True
            if is_name(link.left) and claim.args[0] is not link.left:
                self.scope.define(Definition(link.left, link.right))  # θ̂, for later use
        return result

    def _step(self, link: Link, equations: list[Term]) -> tuple[Result, Term]:
        setting, results = self.setting, []
        known = [
            e for e in (*self.solved, self.equation) if e and is_name(e.args[0]) and e.op == "=="
        ]
        for equation in equations:
            claims = [
                call(link.relation, a, b) for a in link.chain.last for b in link.side.readings
            ]
            claims = [_without_hats(claim, equation, setting) for claim in claims]
            lone = solved_name(claims[0])
            unknowns = self._variables() | ({base(lone)} if lone else set())
            informed = setting
            for earlier in known:
                if (
                    earlier is not equation
                    and earlier.args[0] is not lone
                    and not informed.depends(earlier.args[1], earlier.args[0])
                ):
                    informed = informed.defining(Definition(*earlier.args))
            for own in dict.fromkeys([setting.definitions, informed.definitions]):
                result = judge_step(
                    equation,
                    claims,
                    unknowns,
                    replace(setting, definitions=own),
                    self._starts(link),
                )
                if result.status == "proved":
                    if equation is not self.equation and self.equation:
                        self.solved.append(self.equation)
                    return replace(result, reading=None), claims[0]
                results.append((result, claims[0]))
        return next((r for r in results if r[0].status == "undecided"), results[0])

    def _variables(self) -> set[str]:
        """Those in which derivatives are taken, here or later."""
        found = set()
        setting = self.setting
        sides = [s.readings[0] for line in self.lines for s in line.sides if s.readings]
        for part in subterms(*sides):
            if part.op in DERIVATIVES and part.args[1].names:
                found |= set(map(base, names_in(part.args[1])))
            elif part.op in DERIVATIVES or (part.op == "apply" and part.value):
                body = part.args[0] if part.op in DERIVATIVES else part
                found |= set(map(base, names_in(*body.args[1:]))) if body.op == "apply" else set()
        return found - {base(d.name) for d in setting.definitions}

    def _sets_to_zero(self, link: Link) -> bool:
        chain, following, setting = link.chain, link.following, self.setting
        if link.side.relation == "=!":
            return not (
                link.is_first and not _is_slope(link.left, setting) and self._equations_for(link)
            )
        if link.relation != "==" or ZERO not in (link.left, link.right) or chain.is_equation:
            return False
        subject = link.right if link.left is ZERO else chain.first
        if not _is_slope(subject, setting):
            return False
        words = [
            chain.line.words,
            link.line.words,
            link.line.remark,
            following.words if following else "",
        ]
        if any(map(cues.SETS_TO_ZERO.search, words)):
            return True
        if (
            following is None
            or not (following.sides[1:] or following.continues)
            or not following.sides[0].readings
        ):
            return following is not None and following.follows
        return following.follows or not (
            following.continues or _is_slope(following.sides[0].readings[0], setting)
        )

    def _given(self, link: Link, detail: str) -> tuple[Outcome, str]:
        if self.equation:
            self.solved.append(self.equation)
        self.equation, link.chain.is_equation = link.claim, True
        left = link.left
        for chain in self.chains:  # the author goes on from the slope as they found it
            if (
                chain is not link.chain
                and chain.doubted_at
                and chain.last
                and _plain(chain.first) is _plain(left)
            ):
                self.equation = call("==", chain.last[0], link.right)
        return "given", detail

    def _is_premise(self, link: Link) -> bool:
        """Whether a relation that is no identity was never meant as one."""
        setting, line, sides = self.setting, link.line, (link.left, link.right)
        if link.relation not in RELATIONS or any(_is_slope(side, setting) for side in sides):
            return False
        defined = {base(d.name) for d in setting.definitions if d.body.names}
        left, right = (setting.letters([side]) - defined - {"I", "sigma"} for side in sides)
        if not left | right:
            return False
        is_led = bool(cues.SUPPOSES.search(line.words)) or bool(
            link.following and link.following.follows
        )
        is_bare = not any(has(side, "apply", "exp", "log", "sigmoid") for side in sides)
        is_bare &= not defined & set(map(base, names_in(*sides)))
        if not (left and right):
            return is_led or (
                is_bare
                and link.following is not None
                and not link.following.continues
                and link.side is line.sides[-1]
            )
        if left - right and right - left:
            return True
        if (
            (link.left.op == "transpose"
            and link.left.args[0] is link.right)
            or (link.right.op == "transpose"
            and link.right.args[0] is link.left)
        ):
            return True
        run = []
        for later in self.ahead:
            if not (later.sides[1:] and later.sides[0].readings) or not (
                later.follows or not later.prose.strip() or cues.REWRITES.search(later.words)
            ):
                break
            run.append(later.sides[0].readings[0])
        ends_solved = any(is_name(t) and base(t).partition("_")[0] in left | right for t in run)
        return ends_solved and not defined & set(map(base, names_in(*sides)))

    # Steps that are right in a looser sense

    def _up_to_constant(self, link: Link) -> Result | None:
        setting, chain = self.setting, link.chain
        (left, before), (right, after) = (
            _without_constant(
                t, setting, self.met if t is link.right and not chain.has_constant else set()
            )
            for t in (link.left, link.right)
        )
        is_dropping = cues.DROPS_CONSTANTS.search(link.line.words + link.line.remark) and bool(
            link.line.prose.strip() or link.line.remark
        )
        if not (
            (link.relation == "==" and (before or after or is_dropping)) or link.relation == "∝"
        ):
            return None
        if is_head(left) and self._is_free(left, right):
            if link.relation == "∝" or after:
                self.scope.define(Definition(left, right))
                chain.has_constant = True
                return Result(Verdict("undecided", "definition")) if False else None
            return None
        chain.has_constant |= after
        first = chain.first.args[0] if chain.first.op in ("log", "neg") else chain.first
        variables = set(map(base, names_in(*first.args[1:]))) if first.op == "apply" else set()
        return judge_up_to_constant(
            left, link.relation, right, variables or self._variables(), setting
        )

    def _rounded(self, link: Link) -> Result | None:
        decimals = [len(digits) for digits in re.findall(r"\d\.(\d+)", link.side.text)]
        if not decimals:
            return None
        return judge_rounded(link.left, link.right, max(decimals), self.setting)

    def _excused(self, link: Link, result: Result) -> Result | tuple[Outcome, str] | None:
        """A step may follow from what the author wrongly found, or from what they define later."""
        setting, chain = self.setting, link.chain
        if link.relation == "==" and re.search(r"\d\.\d\d", link.side.text):
            if (rounded := self._rounded(link)) and "plain numbers" not in rounded.verdict.detail:
                return rounded
        doubted = [
            c
            for c in self.chains
            if c.doubted_at and c.last and c is not chain and not c.is_equation
        ]
        for chosen in (
            ([*([c] for c in reversed(doubted[-3:])), doubted] if doubted[1:] else [doubted])
            if doubted
            else ()
        ):
            said = {_plain(c.first): c.last[0] for c in chosen}
            left, right = (substitute(_plain(t), said) for t in (link.left, link.right))
            if (left, right) != (_plain(link.left), _plain(link.right)):
                for a, b in dict.fromkeys([(left, right), (left, link.right)]):
                    if (
                        found := judge_link([a], link.relation, [b], setting, ())
                    ).status == "proved":
                        chain.doubted_at = chosen[-1].doubted_at
                        return Result(
                            Verdict("proved", f"given what line {chain.doubted_at} says"),
                            found.taken,
                        )
        if result.is_foreign and (informed := self._with_later_definitions(link)) != setting:
            if not (result := self._identity(link, informed)).is_foreign:
                return result
        if (
            result.is_foreign
            and _has_unknown_function(link.left, setting)
            and chain.defines is not None
        ):
            self.scope.define(Definition(chain.defines, link.right))
            return "given", "the model"
        if (
            result.is_foreign
            and link.is_first
            and "is not defined" in result.verdict.detail
            and (cues.QUOTES.search(link.line.words) or link.line.role)
        ):
            if _has_unknown_function(link.left, setting) or _is_slope(link.left, setting):
                chain.doubted_at = link.side.place.line
                return "given", result.verdict.detail
        if result.status == "refuted":
            for condition, text in _label_conventions(link.claim, setting):
                if self._identity(link, setting.assuming(condition)).status == "proved":
                    return undecided(f"it holds if {text}, which is not stated")
        return result

    def _with_later_definitions(self, link: Link) -> Setting:
        setting = self.setting
        for line in self.ahead:
            head, body = (
                side.readings[0] if side.readings else None
                for side in [*line.sides, *line.sides, Side("", line.place), Side("", line.place)][
                    :2
                ]
            )
            if (
                head
                and body
                and line.sides[1:]
                and not line.continues
                and not line.follows
                and line.sides[1].relation in ("==", ":=")
                and is_head(head)
                and body.names
            ):
                definition = Definition(head, body)
                if not (
                    setting.definition(definition.name) or setting.depends(body, definition.name)
                ):
                    if base(head) in setting.letters([link.claim]) and not cues.SETS_TO_ZERO.search(
                        line.words
                    ):
                        setting = setting.defining(definition)
        return setting

    def _diagnosed(self, link: Link, finding: Finding) -> Finding:
        self.diagnoses += 1
        if (
            self.diagnoses > MAX_DIAGNOSES
            or link.relation != "=="
            or link.chain.is_equation
            or link.left.op in OPTIMA
        ):
            return finding
        setting, starts = self.setting, self._starts(link)

        def holds(side: Term) -> bool:
            return judge_link(link.chain.last, "==", [side], setting, starts).status == "proved"

        slip, corrected = diagnose(link.left, link.right, setting, holds)
        start = f"{shown(link.left)} " if link.is_first else ""
        return replace(finding, slip=slip, correction=corrected and f"{start}= {shown(corrected)}")


def check_consistent(setting: Setting) -> None:
    from derive.term import TRUE
    from proofs.derivation.posing import pose
    from proofs.prover import judge

    if setting.assumptions:
        posed = pose(setting.assumptions, setting)
        judge(TRUE, posed.context)


def _is_generic(definition: Definition) -> bool:
    """As σ(t) is: its parameter is no quantity of the problem."""
    return base(definition.name) in ("sigma", "g", "f") and bool(definition.parameters)


def _is_slope(term: Term, setting: Setting) -> bool:
    parts = subterms(*setting.with_bodies([term]))
    return any(part.op in DERIVATIVES or (part.op == "apply" and part.value) for part in parts)


def _has_unknown_function(term: Term, setting: Setting) -> bool:
    calls = (part.args[0] for part in subterms(*setting.with_bodies([term])) if part.op == "apply")
    return any(
        not setting.definition(name, called=True) and base(name) != "sigma" for name in calls
    )


def _plain(term: Term) -> Term:
    """One spelling for `L'(z)`, `∂L(z)/∂z` and `∇_z L`."""

    def respelled(part: Term) -> Term:
        if (part.op == "apply" and base(part) != "sigma") or (part.op == "apply" and part.value):
            if all(arg.op == "sym" for arg in part.args[1:]) and (
                len(part.args) == 2 or not part.value
            ):
                result = part.args[0] if base(part) != "sigma" else Term("apply", part.args, 0)
                for _ in range(part.value):
                    result = call("diff", result, part.args[1])
                return result
        if part.op == "hessian":
            return call("diff", call("diff", *part.args), part.args[1])
        return call("diff", *part.args) if part.op == "gradient" else part

    return rewrite(term, respelled)


def _as_update(link: Link) -> Term | None:
    """The name of the next iterate, for `w := w - η g`."""
    left, right = link.left, link.right
    if is_name(left) and link.relation == "==" and left in subterms(right):
        is_step = (
            right.op == "add"
            and right.args[0] is left
            and any(n.value in ("eta", "alpha", "lr", "gamma") for n in names_in(right))
        )
        if link.side.relation in (":=", "←") or is_step:
            new = symbol(f"{base(left)}_new")
            return left.with_args((new, *left.args[1:])) if left.args else new
    return None


def _without_hats(claim: Term, equation: Term, setting: Setting) -> Term:
    """In the solution of an equation in θ, the names θ̂, θ* and θ_MLE stand for θ."""
    letters = setting.letters([equation])
    changes = {
        part: symbol(stem)
        for part in subterms(claim)
        if part.op == "sym"
        and part.value not in letters
        and not part.value.endswith(("_bar", "_new"))
        for stem in [part.value.partition("_")[0]]
        if stem != part.value
        and stem in letters
        and (part is claim.args[0] or not setting.namesakes(part))
    }
    return substitute(claim, changes)


def _without_constant(term: Term, setting: Setting, met: set[str]) -> tuple[Term, bool]:
    def is_constant(part: Term) -> bool:
        name = -part if part.op == "neg" else part
        if not is_name(name) or not _CONSTANT.fullmatch(base(name)) or setting.namesakes(name):
            return False
        return len(base(name)) > 3 or (base(name) not in met and base(name)[0] == "C")

    if term.op != "add" or not any(map(is_constant, term.args)):
        return term, False
    rest = [part for part in term.args if not is_constant(part)]
    return (call("add", *rest) if rest[1:] else (*rest, ZERO)[0]), True


def _label_conventions(claim: Term, setting: Setting) -> Iterator[tuple[Term, str]]:
    if "y" in setting.letters([claim]) and not any(
        "y" in setting.letters([a]) for a in setting.assumptions
    ):
        for text in ("y in {0, 1}", "y in {-1, 1}", "y is one-hot"):
            conditions = Conditions()
            conditions.read(text, Usage())
            if terms := conditions.expanded(setting.seen):
                yield connect("and", *terms), text
