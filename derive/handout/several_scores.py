"""The handout for a loss of several scores, or with data: every first and second derivative."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from derive.document.nodes import (
    Block,
    Document,
    Section,
    Step,
    Working,
    definition,
    listed,
    prose,
    say,
    stated,
)
from derive.expr.context import Context
from derive.expr.functions import PIECEWISE, define, log
from derive.expr.term import (
    FALSE,
    ZERO,
    Term,
    Y,
    as_term,
    at,
    call,
    fold,
    has,
    index,
    rewrite,
    substitute,
    symbol,
)
from derive.handout.descent_section import update
from derive.handout.purposes import purpose_of
from derive.handout.step_rules import Differentiation, simplified
from derive.losses.inputs import Entry, entries
from derive.losses.loss_analysis import Analysis
from derive.losses.minors import principal_minors
from derive.losses.piecewise import Prover, branches


def several_scores_handout(analysis: Analysis, proves: Prover, verifies: Prover) -> Document:
    """The handout, with no step judged yet. The provers only choose what to say."""
    writer = _Writer(analysis, proves, verifies)
    in_weights, gradient = writer.weights()
    sections = (
        writer.model(),
        writer.derivatives(1),
        writer.derivatives(2),
        in_weights,
        writer.convexity(),
        writer.update_rule(gradient),
    )
    typed = {new: old for old, new in analysis.loss.standard_names.items()}
    results = tuple(substitute(term, typed) for term in analysis.pieces.orders)
    return Document(analysis.loss.title, sections, results)


class _Piece:
    """A smooth part of the loss, with its derivatives as far as they have been taken."""

    def __init__(self, where: tuple[Term, ...], formula: Term, context: Context) -> None:
        self.where, self.context = where, context.assuming(*where)
        self.found: dict[Entry, Term] = {(): formula}
        self.known: dict[Term, dict[Term, Term]] = {}  # by score, those of the named quantities


class _Writer:
    def __init__(self, analysis: Analysis, proves: Prover, verifies: Prover) -> None:
        self.analysis, self.loss, self.verifies = analysis, (loss := analysis.loss), verifies
        self.definitions = tuple(loss.definitions_in(loss.formula))
        self.taken = {"y", "e", *loss.formula.names, *loss.unfolded.names}
        self.taken |= {d.args[0].value for d in loss.definitions}
        self.ell = symbol(self._name("ell"))
        self.context = loss.context.defining(call("==", self.ell, loss.formula))
        self.smooth = self.context.assuming(*analysis.off_kinks)
        is_piecewise = has(loss.unfolded, "cases", *PIECEWISE)
        written = rewrite(loss.unfolded, lambda t: define(t) if t.op in PIECEWISE else t)
        self.pieces = [
            _Piece(where, formula, self.smooth)
            for where, formula in (
                branches(fold(written)) if is_piecewise else [((), loss.formula)]
            )
            if not where or not proves(FALSE, self.smooth.assuming(*where))
        ]

    def _name(self, *wanted: str) -> str:
        numbered = (f"{wanted[0]}_{k}" for k in count(1))
        name = next(n for names in (wanted, numbered) for n in names if n not in self.taken)
        self.taken.add(name)
        return name

    def _derivative(self, term: Term, entry: Entry) -> Term:
        for k in reversed(entry):
            term = call("diff", term, self.loss.scores[k])
        return term

    def model(self) -> Section:
        loss = self.loss
        inputs = [prose(f"the score{'s' * bool(loss.scores[1:])} {{}}", listed(loss.scores))]
        for name, values in loss.row_inputs.items():
            inputs.append(
                prose("{} {} ({})", "a label" if name is Y else "a datum", name, values.words)
            )
        written = (call("==", self.ell, loss.formula), *self.definitions)
        blocks: list[Block] = [
            *([say(purpose)] if (purpose := purpose_of(loss)) else []),
            say("A sample has {}. Its loss is", listed(inputs)).assuming(loss.context),
            stated(*(definition(equation, self.context) for equation in written)),
        ]
        if loss.assumptions:
            blocks.append(say("Throughout, assume {}.", listed(loss.assumptions)))
        if defaults := [call("==", p, as_term(value)) for p, value in loss.parameters.items()]:
            blocks.append(say("The generated code defaults to {}.", listed(defaults)))
        if loss.likelihood:
            working = Working(-log(loss.likelihood.density), self.context)
            blocks.append(say("It is minus the log of the label's density."))
            blocks.append(working.to(self.ell, "laws of logarithms").chain)
        return Section("The loss", tuple(blocks))

    def derivatives(self, order: int) -> Section:
        opening = (
            "Differentiate in each score, with the other inputs held fixed.",
            "Differentiate once more. The Hessian is symmetric, so each pair of scores comes once.",
        )[order - 1]
        proviso = prose(" What follows holds where {}.", listed(self.analysis.off_kinks))
        blocks: list[Block] = [say(opening + "{}", proviso if self.analysis.off_kinks else ())]
        for piece in self.pieces:
            blocks += [say("Where {}:", listed(piece.where))] if piece.where else []
            for entry in (e for e in entries(len(self.loss.scores)) if len(e) == order):
                blocks += (working.chain for working in self._next(piece, entry) if working.steps)
        return Section(f"The {('gradient', 'Hessian')[order - 1]} in the scores", tuple(blocks))

    def _next(self, piece: _Piece, entry: Entry) -> Iterator[Working]:
        """The chain for one entry, after those for the named quantities that it needs."""
        z, term = self.loss.scores[entry[0]], piece.found[entry[1:]]
        names, model = () if piece.where else self.definitions, call("list", self.loss.formula)
        known = piece.known.setdefault(z, {})
        for name, body in (d.args for d in names):
            if name not in known and z.value in piece.context.reach(body):
                working = Working(call("diff", name, z), piece.context)
                working.to(call("diff", body, z), prose("definition of {}", name))
                Differentiation(z, known).carry_out(working)
                known[name] = simplified(working, model).current
                yield working
        left, own = self._derivative(self.ell, entry), call("diff", term, z)
        is_linked = not piece.where or self.verifies(call("==", left, own), piece.context)
        working = Working(left if is_linked else own, piece.context)
        working.to(
            own, "the gradient, from above" if entry[1:] else prose("definition of {}", self.ell)
        )
        Differentiation(z, known).carry_out(working)
        piece.found[entry] = simplified(working, model, names).current
        yield working

    def weights(self) -> tuple[Section, list[Step]]:
        """The chain rule to a linear model, and the steps that give its gradient."""
        loss = self.loss
        n, d, J = (symbol(self._name(*names)) for names in ("nN", "dM", "JR"))
        i, j, k = (
            index(self._name("i"), n),
            index(self._name("j"), d),
            index(self._name("k", "l"), d),
        )
        x = self._name("x", "a")
        varying = {self.ell, *loss.scores, *loss.row_inputs, *(e.args[0] for e in loss.definitions)}

        def of_sample(term: Term) -> Term:
            return substitute(term, {name: at(name.value, i) for name in varying})

        def mean(body: Term) -> Term:
            return call("mul", 1 / n, call("sum", body, i))

        weights = [self._name("w", "v", "u", "q") for _ in loss.scores]
        intercepts = [symbol(self._name("b", "c", "f", "h")) for _ in loss.scores]
        model = [
            call("==", of_sample(z), call("sum", at(w, j) * at(x, i, j), j) + b)
            for z, w, b in zip(loss.scores, weights, intercepts, strict=True)
        ] + [call("==", J, mean(of_sample(self.ell)))]
        context = Context(
            (*model, *map(of_sample, self.smooth.definitions)),
            (call(">=", n, 1), *map(of_sample, self.smooth.assumptions)),
        )

        def chain_rule(entry: Entry, *variables: Term) -> Working:
            left, right = J, of_sample(self._derivative(self.ell, entry))
            for variable in variables:
                left = call("diff", left, variable)
                right = right * at(x, i, *variable.args) if variable.args else right
            return Working(left, context).to(mean(right), "sum and chain rules")

        first = [
            chain_rule((a,), variable)
            for a, w in enumerate(weights)
            for variable in (at(w, j), intercepts[a])
        ]
        pairs = (entry for entry in entries(len(weights)) if len(entry) == 2)
        second = [chain_rule((a, b), at(weights[b], j), at(weights[a], k)) for a, b in pairs]
        blocks = (
            say(
                "A subscript {} marks a quantity of one of the {} samples, and {} is its feature "
                "{} of {}. A linear model gives each score weights of its own, {}, and an "
                "intercept, {}. The objective {} is the mean loss.",
                *(i, n, at(x, i, j), j, d, listed([at(w, j) for w in weights])),
                *(listed(intercepts), J),
            ),
            stated(*(definition(equation, context) for equation in model)),
            say("A weight moves only its own score, so the derivatives above give the gradient."),
            stated(*first),
            say(
                "The Hessian has a block for each pair of scores, with an entry for any two "
                "features {} and {}.",
                j,
                k,
            ),
            stated(*second),
        )
        return Section("The gradient and Hessian in the weights", blocks), [*stated(*first).steps]

    def update_rule(self, gradient: list[Step]) -> Section:
        eta = symbol(self._name("eta", "alpha"))
        opening = say(
            "Gradient descent repeats one step: it moves every weight and intercept against the "
            "objective's derivative in it. The learning rate {} sets the length of the step.",
            call(">", eta, 0),
        )
        rules = (update(step.claim.args[0], step, eta) for step in gradient)
        return Section("The update rule", (opening, stated(*rules)))

    def convexity(self) -> Section:
        found, loss = self.analysis.convexity, self.loss
        rule = (
            "A symmetric matrix is positive semidefinite just when no principal minor is negative. "
        )
        blocks: tuple[Block, ...]
        if found.verdict == "convex":
            minors = principal_minors(self.ell, loss.scores)
            steps = (
                Step(call(">=", m, ZERO), prose("at all scores"), self.context) for m in minors
            )
            blocks = (
                say(rule + "For the Hessian in the scores,"),
                stated(*steps),
                say("So the loss is convex in the scores, and the objective in the weights."),
            )
        elif found.evidence is not None:
            evidence = substitute(found.evidence, {loss.unfolded: self.ell})
            step = Step(evidence, prose("a negative minor"), self.context.assuming(*found.point))
            blocks = (
                say(rule + "At {}, the Hessian in the scores has one:", listed(found.point)),
                stated(step),
                say("So the loss is not convex, and a local minimum need not be a global one."),
            )
        else:
            blocks = (
                say("Convexity is undecided: neither a proof nor a counterexample was found."),
            )
        return Section("Convexity", blocks)
