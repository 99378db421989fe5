"""A PyTorch module behaves as PyTorch's own losses do, under each of its transformations."""

import pickle
import re
import runpy
from functools import cache, partial
from pathlib import Path

import pytest

import lossproof
from derive.expr.term import Z, call
from derive.losses.spec import Request
from numeric.codegen.ir import ShortForm
from proofs.analysis.loss_facts import analyse
from proofs.verify import short_form
from proofs.verify.pipeline import verified_modules
from proofs.verify.report import load

pytestmark = pytest.mark.slow
LOSSES = ["logistic", "softmax", "gaussian"]
SMOOTHED = "smoothed-cross-entropy"


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@cache
def module(loss):
    return lossproof.generate(loss, backend="torch").module


def batch(torch, loss, n=5, dtype=None):
    random = torch.Generator().manual_seed(0)
    shape = {"logistic": (n,), "gaussian": (n, 2)}.get(loss, (n, 3))
    z = torch.randn(shape, generator=random, dtype=torch.float64).to(dtype or torch.float64)
    y = torch.arange(n) % 2
    return z.requires_grad_(), y + 0.25 if loss == "gaussian" else y


def peer(torch, loss, z, y, reduction="mean"):
    F = torch.nn.functional
    if loss == "logistic":
        return F.binary_cross_entropy_with_logits(z, y.to(z.dtype), reduction=reduction)
    if loss != "gaussian":
        return F.cross_entropy(z, y, reduction=reduction, label_smoothing=0.1 * (loss == SMOOTHED))
    return F.gaussian_nll_loss(z[:, 0], y, (2 * z[:, 1]).exp(), full=True, reduction=reduction)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("loss", [*LOSSES, SMOOTHED])
def test_both_derivatives_pass_pytorchs_own_checks(torch, loss, reduction):
    z, y = batch(torch, loss)
    layer = partial(module(loss).Loss(reduction=reduction), y=y)
    assert torch.autograd.gradcheck(layer, z, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(layer, z, check_fwd_over_rev=True)
    torch.testing.assert_close(layer(z).mul_(2), 2 * peer(torch, loss, z, y, reduction))


@pytest.mark.parametrize("loss", LOSSES)
def test_every_way_to_a_hessian_in_torch_func_agrees(torch, loss):
    (z, y), layer, func = batch(torch, loss), module(loss).Loss(), torch.func
    expected = torch.autograd.functional.hessian(lambda z: peer(torch, loss, z, y), z)
    for outer in (func.jacrev, func.jacfwd):
        for inner in (func.jacrev, func.jacfwd):
            torch.testing.assert_close(outer(inner(lambda z: layer(z, y)))(z), expected)
    each = func.vmap(func.grad(layer))(z, y)
    torch.testing.assert_close(each, module(loss).pointwise_gradient(z, y))
    stacked = func.vmap(layer, (0, None))(torch.stack([z, 2 * z]), y)
    torch.testing.assert_close(stacked[1], peer(torch, loss, 2 * z, y))


@pytest.mark.parametrize("loss", LOSSES)
def test_it_compiles_as_one_graph(torch, loss):
    (z, y), layer = batch(torch, loss), module(loss).Loss()
    compiled = torch.compile(lambda z, y: layer(z, y), fullgraph=True, backend="aot_eager")
    found, expected = (torch.autograd.grad(f(z, y), z) for f in (compiled, layer))
    torch.testing.assert_close(found, expected)


def test_compiled_code_keeps_the_second_derivative(torch):
    (z, y), code = batch(torch, "logistic"), module("logistic")
    expected, compiled = code.pointwise_hessian(z, y), partial(torch.compile, backend="aot_eager")
    penalty = compiled(lambda z: code.pointwise_gradient(z, y).sum() + 0 * z.sum())
    torch.testing.assert_close(torch.autograd.grad(penalty(z), z)[0], expected)
    first = torch.func.grad(partial(code.Loss(reduction="sum"), y=y))
    second = compiled(torch.func.grad(lambda z: first(z).sum()))
    torch.testing.assert_close(second(z.detach()), expected)


@pytest.mark.parametrize("loss", LOSSES)
def test_half_precision_is_computed_in_float32_and_the_device_is_kept(torch, loss):
    (z, y), layer = batch(torch, loss, dtype=torch.bfloat16), module(loss).Loss()
    wide = layer(z.float(), y)
    assert torch.equal(layer(z, y), wide.bfloat16())
    with torch.autocast("cpu"):
        assert torch.equal(layer(z, y), wide)
    assert layer(z.to("meta"), y.to("meta")).is_meta


def test_plain_numbers_join_tensors_on_their_device(torch):
    code, X, w = module("logistic"), *(torch.ones(s, device="meta") for s in ((4, 2), 2))
    assert code.loss(w, 0.5, X, X[:, 0], 0.1).is_meta
    assert code.predict(w, 0.5, X).is_meta
    assert code.soft_threshold(w, 0.1).is_meta


@pytest.mark.parametrize("loss", [*LOSSES, SMOOTHED])
def test_each_block_takes_the_short_form_only_if_that_serves_it(torch, loss, monkeypatch):
    code, (z, y) = module(loss), batch(torch, loss, 600, torch.float32)
    monkeypatch.setattr(code, "_CACHED", 30)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    with torch.no_grad():
        far = torch.tensor([-1e30, -200, -95, 95, 200, torch.nan, -torch.inf, 43])
        z.view(600, -1)[::75, -1] = far
    expected = code.pointwise_loss(z, y), code.pointwise_gradient(z, y)
    usual, blocks = code._usual, []
    monkeypatch.setattr(code, "_usual", lambda z, *rest: blocks.append(z) or usual(z, *rest))
    losses = code.Loss(reduction="none")(z.view(2, 300, *z.shape[1:]), y.view(2, 300)).ravel()
    found = losses, torch.autograd.grad(losses.sum(), z)[0]
    torch.testing.assert_close(found, expected, rtol=2e-5, atol=1e-6, equal_nan=True)
    assert 3 <= len(blocks) <= len(far)


@pytest.mark.parametrize(
    ("loss", "label"),
    [("logistic", 0.5), ("softmax", 3), ("softmax", -1), ("gaussian", float("inf"))],
)
def test_the_short_form_takes_no_label_that_is_not_allowed(torch, loss, label):
    z, _ = batch(torch, loss, 2)
    losses = module(loss).Loss(reduction="none")(z, torch.tensor([0, label]))
    assert losses.isnan().tolist() == [False, True]


def test_a_short_form_that_is_not_accurate_is_left_out(torch, monkeypatch):
    def naive(self, search):
        yield ShortForm((), (call("log", 1 + call("exp", Z)), 1 / (1 + call("exp", -Z))))

    monkeypatch.setattr(short_form._Search, "proposals", naive)
    (verified,) = verified_modules(analyse(Request("log(1 + exp(z))")), ["torch"], print)
    assert "_short_form" not in verified.source
    assert load(verified.source, "m").Loss()(torch.tensor([-30.0])) == pytest.approx(9.357623e-14)


@pytest.mark.parametrize("epsilon", [0.0, 0.1])
def test_a_masked_class_costs_nothing_unless_smoothing_gives_it_weight(torch, epsilon):
    z = torch.tensor([[1.0, 1, -torch.inf]], requires_grad=True)
    loss = module(SMOOTHED).Loss(epsilon=epsilon)(z, torch.tensor([0]))
    assert loss.item() == pytest.approx(torch.inf if epsilon else 0.6931472)
    expected = torch.tensor([[0.5 - (1 - epsilon), 0.5, 0]]) - epsilon / 3
    torch.testing.assert_close(torch.autograd.grad(loss, z)[0], expected)


def test_a_parameter_is_an_attribute_that_may_be_changed(torch):
    (z, y), layer = batch(torch, SMOOTHED), module(SMOOTHED).Loss()
    layer.epsilon = 0.3
    layer = pickle.loads(pickle.dumps(layer))
    expected = torch.nn.functional.cross_entropy(z, y, label_smoothing=0.3)
    torch.testing.assert_close(layer(z, y), expected)
    with pytest.raises(ValueError, match="does not allow epsilon=2"):
        module(SMOOTHED).Loss(epsilon=2)


@pytest.mark.parametrize("ignored", [-100, 0, 255])
def test_a_batch_that_is_all_ignored_has_a_gradient_of_zero(torch, ignored):
    (z, _), y = batch(torch, "softmax"), torch.full((5,), ignored)
    loss = module("softmax").Loss(ignore_index=ignored)(z, y)
    assert loss.isnan()
    assert not torch.autograd.grad(loss, z)[0].any()


def test_weights_and_ignored_labels_are_pytorchs(torch):
    (z, _), y = batch(torch, "softmax"), torch.tensor([0, -100, 2, 1, 2])
    weight = torch.tensor([1.0, 2, 5], dtype=torch.float64)
    ours, theirs = module("softmax").Loss(weight)(z, y), torch.nn.CrossEntropyLoss(weight)(z, y)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, z), torch.autograd.grad(theirs, z))
    y = (z > 0).double()
    expected = torch.nn.BCEWithLogitsLoss(weight)(z, y)
    torch.testing.assert_close(module("logistic").Loss(weight)(z, y), expected)


def test_a_bad_label_spoils_the_gradient_unless_it_is_masked(torch):
    (z, _), y = batch(torch, "logistic"), torch.tensor([0, 1, -1, torch.nan, 1])
    layer = module("logistic").Loss()
    assert torch.autograd.grad(layer(z, y), z)[0].isnan().tolist() == [0, 0, 1, 1, 0]
    (masked,) = torch.autograd.grad(layer(z, y, y >= 0), z)
    assert masked.isfinite().all()
    assert (masked == 0).tolist() == [0, 0, 1, 1, 0]


def test_derivatives_that_were_not_derived_are_refused(torch):
    (z, y), code = batch(torch, "logistic"), module("logistic")
    with pytest.raises(NotImplementedError, match="detach"):
        code.pointwise_loss(z, y.double().requires_grad_())
    with pytest.raises(NotImplementedError, match="only two"):
        code.pointwise_hessian(z, y).sum().backward()


def test_a_sure_prediction_keeps_its_tiny_loss(torch):
    z = torch.tensor([[20.0, 0, 0]], requires_grad=True)
    loss = module("softmax").Loss()(z, torch.tensor([0]))
    assert loss.item() == pytest.approx(4.1223072e-9, rel=1e-6)
    assert torch.autograd.grad(loss, z)[0][0, 0].item() == pytest.approx(-4.1223072e-9, rel=1e-6)


def test_the_example_learns_how_noisy_the_labels_are(torch, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/torch_learned_scale.py"))
    scales = re.findall(r"learned scale (\S+), true scale (\S+)", capsys.readouterr().out)
    assert len(scales) == 3
    assert all(0.75 < float(learned) / float(true) < 1.3 for learned, true in scales)


@pytest.fixture
def cuda(torch):
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    return "cuda"


@pytest.mark.parametrize("loss", [*LOSSES, SMOOTHED])
def test_a_gpu_gives_what_the_cpu_does_and_is_never_waited_for(torch, cuda, loss):
    (z, y), layer, weights = batch(torch, loss), module(loss).Loss(), torch.arange(5)
    expected = [layer(z, y, weights), *torch.autograd.grad(layer(z, y), z)]
    z, y, weights = (a.to(cuda) for a in (z, y, weights))
    try:
        torch.cuda.set_sync_debug_mode("error")
        found = [layer(z, y, weights), *torch.autograd.grad(layer(z, y), z)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.testing.assert_close(found, [a.to(cuda) for a in expected])
    assert torch.autograd.gradgradcheck(partial(layer, y=y), z)
    each = torch.func.vmap(torch.func.grad(layer))(z, y)
    torch.testing.assert_close(each, 5 * found[1])
    with torch.autocast(cuda):
        assert torch.equal(layer(z.half(), y), layer(z.half().float(), y))
    assert layer(z.half(), y).dtype == torch.half
    compiled = torch.compile(lambda z: layer(z, y), fullgraph=True, mode="reduce-overhead")
    for _ in range(3):  # the last replays a CUDA graph
        torch.testing.assert_close(torch.autograd.grad(compiled(z), z)[0], found[1])


@pytest.mark.parametrize("loss", [*LOSSES, SMOOTHED])
def test_a_linear_models_functions_run_on_a_gpu(torch, cuda, loss):
    (w, _), (X, y), code = batch(torch, loss, 3), batch(torch, "softmax"), module(loss)
    for function in (code.loss_and_gradient, code.hessian):
        found = function(w.to(cuda), w[0].tolist(), X.to(cuda), y.to(cuda), 0.1)
        torch.testing.assert_close(found, function(w, w[0], X, y, 0.1), check_device=False)


def test_a_gradient_is_scaled_in_place_only_if_nothing_will_read_it_again(torch):
    (z, y), layer, grad = batch(torch, "logistic"), module("logistic").Loss(), torch.autograd.grad
    (expected,), loss = grad(peer(torch, "logistic", z, y), z), layer(z, y)
    found = [*grad(loss, z, retain_graph=True), *grad(loss, z)]
    found += [*grad(layer(z, y), z, z.new_ones(2), is_grads_batched=True)[0]]
    torch.testing.assert_close(found, [expected] * 4)


def test_an_entry_that_overflows_leaves_the_rest_of_double_backward_alone(torch):
    code, y = module("gaussian"), torch.zeros(2)
    z = torch.tensor([[1e17, -10.0], [1.0, 0.0]])
    own = code.pointwise_hessian_matrix(z, y)
    assert own[0].isinf().any() and own[0].isfinite().any()
    layer = partial(code.Loss(reduction="sum"), y=y)
    for found in (torch.autograd.functional.hessian(layer, z), torch.func.hessian(layer)(z)):
        torch.testing.assert_close(found.reshape(4, 4), torch.block_diag(*own))
