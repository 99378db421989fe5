"""Typed losses, and the judges that stand between the search and the user."""

import json
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import lossproof
from derive.context import Context
from derive.functions import exp, log
from derive.term import ONE, Y, Z, call, subterms
from lossproof.requests import as_request
from numeric import stabiliser
from numeric.reference import truth
from numeric.sampling import Points
from numeric.sharing import economies
from proofs import verification
from proofs.analysis import analyse
from proofs.equivalence import is_proved_equal
from proofs.kernels import Effort, stable_orders

EXTREMES = json.loads((Path(__file__).parent / "cases/extremes.json").read_text("utf-8"))
SOFTPLUS = log(1 + exp(Z))


def verify(formula, **options):
    analysis = analyse(as_request(formula, **options))
    return verification.verified_modules(analysis, ["numpy"], lambda _: None)[0]


def test_the_reference_measures_in_units_of_rounding():
    known = truth([exp(Z)], Points({Z: np.array([3.0])}))
    exact = np.exp([3.0])
    assert known.unit == pytest.approx(np.finfo(float).eps * 4 * exact)
    assert known.errors(exact) < 1
    assert known.errors(exact * (1 + 1e-14)) > 8
    assert known.errors(np.array([np.nan])) == known.errors(np.array([np.inf])) == np.inf


def test_each_branch_must_be_proved_equal():
    def program(above):
        return call("cases", above, call(">", Z, 30), call("log1p", exp(Z)))

    assert is_proved_equal(program(Z + call("log1p", exp(-Z))), SOFTPLUS, Context())
    assert not is_proved_equal(program(Z), SOFTPLUS, Context())  # accurate, but not equal


def test_equal_but_inaccurate_code_is_refused_and_its_range_named(monkeypatch):
    naive = (SOFTPLUS, 1 / (1 + exp(-Z)), exp(Z) / (1 + exp(Z)) ** 2)
    monkeypatch.setattr(verification, "stable_orders", lambda *_: naive)
    with pytest.raises(lossproof.NotVerified, match=r"not accurate in float32 for z from -\d"):
        verify("log(1 + exp(z))")


def test_accurate_but_unequal_code_is_refused(monkeypatch):
    orders = (Z * Z, 2 * Z, 2 + ONE / 10**30)
    monkeypatch.setattr(verification, "stable_orders", lambda *_: orders)
    with pytest.raises(lossproof.NotVerified, match="hessian could not be proved equal"):
        verify("z^2")


def test_a_fault_in_the_emitted_text_is_refused(monkeypatch):
    emit = verification.emit
    fault = "\nsoft_threshold = lambda w, t: w - t\n"
    monkeypatch.setattr(verification, "emit", lambda *request: emit(*request) + fault)
    with pytest.raises(lossproof.NotVerified, match="fails soft_threshold"):
        verify("z^2")


def test_a_fault_that_only_the_audit_can_see_is_refused(monkeypatch):
    emit = verification.emit

    def without_the_far_tail(program, backend):
        value, *others = program.orders
        clipped = call("cases", 0, call(">", Z, 10**6), value)
        return emit(replace(program, orders=(clipped, *others)), backend)

    monkeypatch.setattr(verification, "emit", without_the_far_tail)
    with pytest.raises(lossproof.NotVerified, match=r"loss is not accurate .* z from 1\S*e\+06"):
        verify("z^2")


def test_with_no_accurate_form_a_polynomial_is_fitted(monkeypatch):
    monkeypatch.setattr(stabiliser, "forms_near", lambda *_: iter(()))
    module = verify("exp(z) - 1 - z")
    assert "def _fit_" in module.source
    assert module.worst_error <= 8


def test_where_no_form_is_accurate_the_range_is_named():
    with pytest.raises(lossproof.NotVerified, match=r"of the value .* for z from \S+e\+38 to"):
        verify("cos(2*z)")  # the angle overflows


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
def test_jax_does_not_multiply_divisors_that_would_overflow():
    code = lossproof.generate("(log(v) + y^2/v)/2 where v = softplus(z)", backend="jax").module
    slope = jax.jit(code.pointwise_gradient)(np.float32(1e25), np.float32(0))
    assert slope == pytest.approx(5e-26, rel=1e-6, abs=0)


# Each needs a mechanism that the catalogue does not.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("1 - cos(z)", {}),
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
    assert [*economies(call("exp", 2 * Z - Z * Y) + 1, [a, b])] == [a**2 * b + 1]
    assert [*economies(call("exp", -Z), [a])] == [1 / a]
    assert not [*economies(call("exp", Z + 1), [a, b])]


def test_derivatives_share_an_exponential_where_that_stays_accurate():
    def exponentials(formula):
        loss = analyse(as_request(formula, labels="binary")).scalar
        return sum(t.op == "exp" for t in subterms(*stable_orders(loss, Effort())[1:]))

    assert exponentials("(sigmoid(z) - y)^2") == 1
