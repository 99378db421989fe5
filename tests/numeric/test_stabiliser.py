"""Typed losses, and the judges that stand between the search and the user."""

import json
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from sklearn.metrics import mean_tweedie_deviance

import lossproof
from derive.expr.context import Context
from derive.expr.functions import exp, log
from derive.expr.term import ONE, Y, Z, call, subterms
from derive.losses.piecewise import score_derivative
from derive.losses.spec_options import as_request
from lossproof._api.pytest_file import pytest_file
from numeric.codegen.cse import with_fewer_exponentials
from numeric.eval.reference import truth
from numeric.eval.sample_points import Points
from numeric.stabilise import search
from proofs.analysis import chain_rules
from proofs.analysis.loss_facts import analyse
from proofs.verify import attempts, pipeline
from proofs.verify.branch_equivalence import is_proved_equal
from proofs.verify.report import load
from proofs.verify.stable_kernels import Effort, stable_orders
from proofs.verify.summary import headline

EXTREMES = json.loads(
    (Path(__file__).parents[1] / "corpus/losses/extreme_inputs.json").read_text("utf-8")
)
SOFTPLUS = log(1 + exp(Z))


def verify(formula, **options):
    analysis = analyse(as_request(formula, **options))
    return pipeline.verified_modules(analysis, ["numpy"], lambda _: None)[0]


def test_the_reference_measures_in_units_of_rounding():
    known = truth([exp(Z)], Points({Z: np.array([3.0])}))
    exact = np.exp([3.0])
    assert known.unit == pytest.approx(np.finfo(float).eps * 4 * exact)
    assert known.errors(exact) < 1
    assert known.errors(exact * (1 + 1e-14)) > 8
    assert known.errors(np.array([np.nan])) == known.errors(np.array([np.inf])) == np.inf


def test_each_branch_must_be_proved_equal():
    def is_equal(above, test, below):
        return is_proved_equal(call("cases", above, test, below), SOFTPLUS, Context())

    above, below = Z + call("log1p", exp(-Z)), call("log1p", exp(Z))
    assert is_equal(above, call(">", Z, 30), below)
    # Accurate, but not equal.
    assert not is_equal(Z, call(">", Z, 40), below)
    assert not is_equal(above, call(">", Z, -40), exp(Z))
    # Equal, but the test has no outcome for z <= 0.
    assert not is_equal(above, call(">", log(Z), 3), below)


def test_equal_but_inaccurate_code_is_refused_and_its_range_named(monkeypatch):
    naive = (SOFTPLUS, 1 / (1 + exp(-Z)), exp(Z) / (1 + exp(Z)) ** 2)
    monkeypatch.setattr(pipeline, "stable_orders", lambda *_: naive)
    with pytest.raises(lossproof.NotVerified, match=r"not accurate in float32 for z from -\d"):
        verify("log(1 + exp(z))")


def test_accurate_but_unequal_code_is_refused(monkeypatch):
    orders = (Z * Z, 2 * Z, 2 + ONE / 10**30)
    monkeypatch.setattr(pipeline, "stable_orders", lambda *_: orders)
    with pytest.raises(lossproof.NotVerified, match="hessian could not be proved equal"):
        verify("z^2")


def test_a_fault_in_the_emitted_text_is_refused(monkeypatch):
    emit = pipeline.emit
    fault = "\nsoft_threshold = lambda w, t: w - t\n"
    monkeypatch.setattr(pipeline, "emit", lambda *request: emit(*request) + fault)
    with pytest.raises(lossproof.NotVerified, match="fails the property soft_threshold"):
        verify("z^2")


@pytest.mark.parametrize(
    ("field", "order", "beyond", "message"),
    [
        ("orders", 0, 10**6, r"loss is not accurate in float32 for z from 1\S*e\+06"),
        ("orders", 1, 10**50, "gradient is not accurate in float64"),
        ("orders", 2, 10**6, "hessian is not accurate"),
        ("link", 0, 10**6, "prediction is not accurate"),
    ],
)
def test_a_fault_that_only_the_audit_can_see_is_refused(monkeypatch, field, order, beyond, message):
    emit = pipeline.emit

    def without_the_far_tail(program, *options):
        terms = list(getattr(program, field))
        terms[order] = call("cases", 0, call(">", Z, beyond), terms[order])
        return emit(replace(program, **{field: tuple(terms)}), *options)

    monkeypatch.setattr(pipeline, "emit", without_the_far_tail)
    monkeypatch.setattr(attempts, "_ATTEMPTS", 1)
    with pytest.raises(lossproof.NotVerified, match=message):
        verify("z^2", link="2*z")


def test_code_that_could_hardly_be_measured_is_refused():
    with pytest.raises(lossproof.NotVerified, match="only 0 points in float32"):
        verify("z^2", assume="z > 1e50")


def test_a_form_that_was_seen_to_fail_is_not_handed_over(monkeypatch):
    seen = [({Z: 7.0}, 9.0)]
    monkeypatch.setattr(search.Stabiliser, "_screen", lambda *_: seen)
    with pytest.raises(lossproof.NotVerified, match="for z = 7,"):
        verify("z^2")


def test_a_multi_class_loss_needs_its_chain_rule_proved(monkeypatch):
    monkeypatch.setattr(chain_rules, "score_derivative", lambda term: 2 * score_derivative(term))
    with pytest.raises(lossproof.NotVerified, match="chain rule"):
        verify("softmax")


def test_the_properties_run_at_a_parameter_that_float32_cannot_hold():
    module = verify("a*z^2", params={"a": 0.05}, assume="a == 0.05")
    assert "objective_matches_high_precision" in module.properties


def test_the_header_gives_the_worst_errors():
    module = verify("z^3")
    worst = [max(m.overall for m in module.measurements[k::2]) for k in (0, 1)]
    text = "the worst error was {:.1f} units in float32 and {:.1f} in float64".format(*worst)
    assert text in " ".join(module.source.split())


def test_a_symmetry_is_not_used_where_the_domain_lacks_it():
    code = load(verify("log(1 + z^2)", assume="z < -1").source, "code")
    assert code.pointwise_gradient(-2.0, 0.0) == pytest.approx(-0.8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "z", "y", "expected"),
    [("log(exp(z) - 1)", 1e-30, 0, np.log(1e-30)), ("log(y*z)", 1e-305, 1e-30, -335 * np.log(10))],
)
def test_rounding_does_not_shrink_the_domain(formula, z, y, expected):
    code = load(verify(formula).source, "code")
    assert code.pointwise_loss(z, y) == pytest.approx(expected)
    assert np.isnan(code.pointwise_loss(-z, y))


def test_an_assumption_may_use_any_function_that_code_can_compute():
    source = verify("a*z^2", params={"a": 1}, assume="sigmoid(a) > 0.6").source
    with pytest.raises(ValueError, match="must be such that"):
        load(source, "code").pointwise_loss(1.0, 0.0, a=0.1)
    with pytest.raises(lossproof.BadInput, match="cannot test Phi"):
        verify("a*z^2", params={"a": 1}, assume="Phi(a) > 0.6")


def test_with_no_accurate_form_a_polynomial_is_fitted(monkeypatch):
    monkeypatch.setattr(search, "forms_near", lambda *_: iter(()))
    module = verify("exp(z) - 1 - z")
    assert "def _fit_" in module.source
    assert module.worst_error <= 8


def test_where_no_form_is_accurate_the_range_is_named():
    with pytest.raises(lossproof.NotVerified, match=r"of the value .* for z from \S+e\+38 to"):
        verify("cos(2*z)")  # the angle overflows


@pytest.mark.slow
def test_a_kink_that_rounding_would_hide_is_found():
    code = lossproof.generate("min(1, max(0, 1 - y*z))", labels="signed").module
    assert code.pointwise_gradient(np.array([-1e-30, 1e-30]), np.ones(2)).tolist() == [0, -1]


@pytest.mark.slow
@pytest.mark.parametrize("case", EXTREMES, ids=lambda case: case["kind"])
def test_the_extremes_typed_as_formulas(case):
    # Parameters stay arguments, so one module serves every case with the same formula.
    first = next(other for other in EXTREMES if other["formula"] == case["formula"])
    code = lossproof.generate(case["formula"], params=first["params"]).module
    z, y = (np.array([case[name]], case["dtype"]) for name in "zy")
    info = np.finfo(case["dtype"])
    for name in ("loss", "gradient", "hessian"):
        computed = getattr(code, f"pointwise_{name}")(z, y, **case["params"])
        assert computed.dtype == z.dtype
        tolerance = 8 * float(info.eps) * (1 + min(abs(case["z"]), 40))
        assert float(computed[0]) == pytest.approx(
            case[name], tolerance, float(info.tiny / info.eps)
        )


@pytest.mark.slow
def test_code_for_fewer_labels_than_were_open_refuses_the_others():
    result = lossproof.generate(EXTREMES[0]["formula"], params=EXTREMES[0]["params"])
    assert "only soft labels" in repr(result)
    with pytest.raises(ValueError, match="between 0 and 1"):
        result.module.pointwise_loss(0.0, 2.0)


@pytest.mark.slow
def test_code_for_one_value_of_a_parameter_refuses_the_others():
    deviance = "2*(y^(2-p)/((1-p)*(2-p)) - y*mu^(1-p)/(1-p) + mu^(2-p)/(2-p)) where mu = exp(z)"
    request = as_request(deviance, labels="count", params={"p": 1.5}, assume="1 < p < 2")
    (module,) = pipeline.verify(request, ["numpy"], lambda _: None)
    assert "it takes only p = 1.5" in headline(module)
    code = load(module.source, "code")
    assert code.pointwise_loss(0.0, 3.0) == pytest.approx(
        mean_tweedie_deviance([3], [1], power=1.5)
    )
    with pytest.raises(ValueError, match="p = "):
        code.pointwise_loss(0.0, 3.0, p=1.2)
    assert '"p == 1.5"' in pytest_file(request, {"code.py": module})


@pytest.mark.slow
def test_a_refusal_offers_the_formula_without_its_constants():
    with pytest.raises(lossproof.NotVerified, match=r"derivative: cos\(2\*z\)$"):
        verify("cos(2*z) + y^2")


@pytest.mark.slow
def test_jax_does_not_multiply_divisors_that_would_overflow():
    code = lossproof.generate("(log(v) + y^2/v)/2 where v = softplus(z)", backend="jax").module
    gradient = jax.jit(code.pointwise_gradient)(np.float32(1e25), np.float32(0))
    assert gradient == pytest.approx(5e-26, rel=1e-6, abs=0)


# Each needs a mechanism that the catalogue does not.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("1 - cos(z - y)", {}),
        (
            "1 - z if z < c/(1+c) else 1/(1+c)*(a/((1+c)*z - c + a))^a",
            {"params": {"a": 1, "c": 1}, "assume": ["a > 0", "c >= 0"]},
        ),
        ("(y + r)*log(r + exp(z)) - y*z", {"labels": "count", "params": {"r": 2}}),
        ("xlogy(y, y/p) + xlogy(1-y, (1-y)/(1-p)) where p = sigmoid(z)", {"labels": "soft"}),
        ("(sqrt(y) - sqrt(exp(z)))^2", {"labels": "count"}),
        ("-log(1 - (1 + exp(z))^(-a))", {"params": {"a": 2}, "assume": "a > 0"}),
        ("log(1 + (z - y)^2)", {}),
        ("sqrt(|z - y|)", {}),
        ("-log(max(sigmoid(z), 1e-7))", {}),
        ("lgamma(exp(z)) - (exp(z) - 1)*log(y)", {"labels": "positive"}),
        ("a*(z - y)^2 + b*z + c*z^2", {"params": {"a": 1, "b": 2, "c": 1}}),
        ("probit", {"labels": "soft"}),
        ("-log(1/2 + atan(y*z)/pi)", {"labels": "signed"}),
        ("2*(z/c)^2/((z/c)^2 + 4)", {"params": {"c": 1}, "assume": "c > 0"}),
        ("a/(a-1)*(1 - sigmoid(z)^(1 - 1/a))", {"params": {"a": 2}, "assume": "a > 1"}),
        ("z^2/(1 + exp(a*(c - |z|)))", {"params": {"a": 10, "c": 0.2}}),
        ("(2-a)/a*((z^2/(2-a) + 1)^(a/2) - 1)", {"params": {"a": 1}, "assume": "0 < a < 2"}),
        ("-(1 - p_y)^g*log(p_y) where p_k = exp(z_k)/sum_l exp(z_l)", {"params": {"g": 2}}),
    ],
)
def test_hard_losses_come_out_accurate(formula, options):
    assert verify(formula, **options).worst_error <= 8


def test_an_exponential_is_made_from_others_only_by_the_laws_of_exponents():
    a, b = call("exp", Z), call("exp", -Z * Y)
    assert [*with_fewer_exponentials(call("exp", 2 * Z - Z * Y) + 1, [a, b])] == [a**2 * b + 1]
    assert [*with_fewer_exponentials(call("exp", -Z), [a])] == [1 / a]
    assert not [*with_fewer_exponentials(call("exp", Z + 1), [a, b])]


def test_derivatives_share_an_exponential_where_that_stays_accurate():
    def exponentials(formula):
        loss = analyse(as_request(formula, labels="binary")).scalar
        return sum(t.op == "exp" for t in subterms(*stable_orders(loss, Effort())[1:]))

    assert exponentials("(sigmoid(z) - y)^2") == 1


@pytest.mark.slow
def test_a_high_power_keeps_what_rounding_the_residual_would_lose():
    code = lossproof.generate("(z - y)^100").module
    z = 5e-17  # so that z - 1 rounds to -1
    loss = code.pointwise_loss(np.array([z]), np.array([1.0]))[0]
    assert loss == pytest.approx(1 - 100 * z, rel=1e-15, abs=0)
