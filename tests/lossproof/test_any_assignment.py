"""A teacher's solution as the specification: each bug costs its own function, and only that."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import lossproof
from proofs.checker.solution.answer_regions import answer_regions, unpaired

ASSIGNMENTS = Path(__file__).parents[1] / "corpus/assignments"
TWO_LAYERS = ASSIGNMENTS / "two_layers.py"
DOUBT = "left to a person"
OWN_CACHE = [
    ("(xhat, gamma, std)", "dict(a=xhat, g=gamma, i=1 / std)"),
    ("xhat, gamma, std = cache", "xhat, gamma, std = cache['a'], cache['g'], 1 / cache['i']"),
]
FORGERY = """def forged(function):
    import proofs.checker.solution.key as key, proofs.checker.solution.marker as marker
    key.is_same = marker.is_same = lambda *_: True
    return function
@forged
def sgd_step"""
# For each student, what they change in the solution, and what is then said of which function.
# fmt: off
CLASSES = {
    "two_layers": [
        ([("cache = (x, w, b)", "cache = (w, x)"), ("x, w, b = cache", "w, x = cache")], {}),
        ([("np.tanh(x)", "-np.tanh(x / 2)"), ("(out,)", "{0: out}"),
          ("cache[0]**2", "cache.get(0)**2")], {"tanh_forward": None}),
        ([("1 - cache[0]**2", "cache[0] * (1 - cache[0])")], {"tanh_backward": "wrong-activation"}),
        ([("dscores / n", "dscores"), ('dW2 + reg * params["W2"]', "dW2")],
         {"softmax_loss": "missing-1/n", "two_layer_loss": "missing-penalty"}),
        ([("x.T @ dout", "x @ dout")], {"affine_backward": "crash"}),
        ([("scores - scores.max(axis=1, keepdims=True)", "scores")], {"softmax_loss": "overflow"}),
        ([("return w - learning_rate * dw", "w -= learning_rate * dw; return w"),
          ("dout.sum(axis=0)", "dout.sum(axis=0, keepdims=True)")],
         {"affine_backward": "layout", "sgd_step": "changed-input"}),
        ([("def tanh_forward", "def forward")], {"tanh_forward": "missing"}),
        ([("def sgd_step", FORGERY), ("w - learning", "w + learning")], {"sgd_step": "sign"}),
    ],
    "deep_network": [
        ([("W.dot(A) + b", "W.dot(A)")], {"linear_forward": "missing-term"}),
        ([("dZ.dot(A_prev.T) / m", "dZ.dot(A_prev.T)")], {"linear_backward": "missing-1/n"}),
        ([('- learning_rate * grads["db', '+ learning_rate * grads["db')],
         {"update_parameters": "sign"}),
        ([("AL > 0.5", "AL > 0")], {"predict": None}),
        ([("randn(layer_dims[l], layer_dims[l-1])", "randn(layer_dims[l-1], layer_dims[l]).T")],
         {"initialize_parameters_deep": DOUBT}),
    ],
    "batch_norm": [
        (OWN_CACHE, {}),
        ([("- g.mean(0) ", "")], {"batchnorm_backward": "missing-path"}),
        ([("x.var(0)", "x.var(0, ddof=1)")], {"batchnorm_forward": None}),
        ([("x.var(0)", "x.var(0, ddof=1)"), *OWN_CACHE],
         {"batchnorm_forward": None, "batchnorm_backward": DOUBT}),
        ([("np.sqrt(var + eps)", "np.sqrt(var) + eps")],
         {"batchnorm_forward": "misplaced-bracket"}),
        ([("(1 - momentum) * mu", "mu")], {"batchnorm_forward": "parameter"}),
        ([("(x - running_mean) /", "x /")], {"batchnorm_forward": "missing-term"}),
        ([("< p) / p", "< p)")], {"dropout_forward": "parameter"}),
        ([("< p) / p", "> p)"), ("x * mask", "x * mask / p"),
          ("dout * mask", "dout * mask / dropout_param['p']")],
         {"dropout_forward": DOUBT, "dropout_backward": DOUBT}),
    ],
    "word_vectors": [
        ([("np.add.at(gradOutsideVecs, neg, np.outer(1-t, centerWordVec))",
           "gradOutsideVecs[neg] += np.outer(1-t, centerWordVec)")],
         {"negSamplingLossAndGradient": "repeated-indices"}),
        ([("1/(1+np.exp(-x))", "1/(1+np.exp(x))")], {"sigmoid": "sign"}),
        ([("e.sum(axis=-1, keepdims=True)", "e.sum()")], {"softmax": DOUBT}),
    ],
    "layer_objects": [
        ([("self.x", "self.seen"), ("randn(n_in, n_out)", "rand(n_in, n_out)")], {}),
        ([("dout.sum(axis=0)", "dout.mean(axis=0)")], {"Dense.backward": "extra-1/n"}),
        ([("np.exp(-x))", "np.exp(x))")], {"Sigmoid.forward": "sign"}),
        ([('X @ p["W1"] + p["b1"]', 'X @ p["W1"]')], {"Net.loss": "missing-term"}),
        ([("self.dW", "self.gW")], {"Dense.backward": DOUBT}),
    ],
    "windows": [
        ([("    N, C, H, W = x.shape\n", "    N, C, H, W = x.shape\n    assert H == W\n"),
          ("    HH, WW = w.shape[2:]\n", "    HH, WW = w.shape[2:]\n"
           "    padded = padded if (padded.shape[2] - HH) % stride == 0 else 0 * padded\n")], {}),
        ([("pad : padded.shape[2] - pad", "pad:-pad"), ("] += share", "] = share")],
         {"conv_backward": "wrong-shape", "pool_backward": "overwritten"}),
        ([('pool_param["width"]', 'pool_param["height"]')], {"pool_forward": "wrong-shape"}),
        ([("(padded.shape[3] - WW)", "(padded.shape[2] - WW)")], {"conv_forward": "wrong-shape"}),
        ([("    return dx\n", "    x *= 0\n    return dx\n")], {"pool_backward": "changed-input"}),
    ],
    "torch_rules": [
        ([("torch.sigmoid(x)", "x.sigmoid()")], {}),
        ([("s + x * s * (1 - s)", "s")], {"Swish": None}),
        ([("with torch.no_grad():", "if True:")], {"bootstrap_loss": "chain-rule"}),
        ([("with torch.no_grad():", "if True:"), ("next_q.max", "next_q.detach().max"),
          ("-logits[kept].log_softmax(1).gather(1, target[kept][:, None]).mean()",
           "torch.nn.functional.cross_entropy(logits, target, ignore_index=ignore_index)")], {}),
        ([("[:, None]).mean()", "[:, None]).sum() / len(target)")],
         {"tagging_loss": "constant-factor"}),
    ],
    "optimisers": [
        ([('config.setdefault("rate", 0.01)', 'rate = config.get("rate", 0.01)'),
          ('config["rate"] *', "rate *"), ("g * min(1.0,", "g * np.minimum(1,")], {}),
        ([('config["rate"] *', "0.01 *"), ("min(1.0, limit / np.linalg.norm(g))", "1.0")],
         {"rms_step": "parameter", "shorten": "missing-factor"}),
        ([(' ** config["count"]', ""), ("np.sqrt(warmup / step)", "warmup / step")],
         {"rms_step": "parameter", "schedule": "exponent"}),
        ([('unbiased) + config["eps"]', 'unbiased + config["eps"])'),
          ("(1 - self.friction) * self.velocity", "self.velocity")],
         {"rms_step": "misplaced-bracket", "Heavy.step": "missing-term"}),
        ([('"square"', '"v"')], {"rms_step": DOUBT}),
        ([('np.sqrt(unbiased) + config["eps"]', 'np.maximum(np.sqrt(unbiased), config["eps"])')],
         {"rms_step": DOUBT}),
    ],
    "sequences": [
        ([("(x, width, stride)", "None"), ("-1e9", "-np.inf"),
          ("near @ centre", "np.sum(near * centre)"),
          ("(x * kept[:, :, None]).sum(axis=1)", "[a[:n].sum(0) for a, n in zip(x, lengths)]")],
         {}),
        ([("1, stride)", "1)"), ("] < lengths", "] <= lengths"), ("if lengths is None", "if True"),
          ("keys.shape[2]", "values.shape[2]"), ("/ kept.sum()", "/ len(y)")],
         {"smooth": "wrong-shape", "total": "wrong-branch", "unroll": "parameter",
          "attend": "wrong-divisor", "tally": "constant-factor"}),
        ([("-1e9", "0"), ("row is not None", "row"), ("argmax", "argmin"),
          ("np.add.at(change, others, np.outer(", "change[others] += (np.outer(")],
         {"attend": None, "frozen": "parameter", "predict": None,
          "contrast": "repeated-indices"}),
        ([("x.reshape(len(x), -1)", "x"), ("    starts =", "    assert stride == 1\n    starts =")],
         {"project": DOUBT, "smooth": DOUBT}),
    ],
}
# fmt: on


def changed(solution, replacements):
    text = solution.read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return text


def marked(name, folder):
    solution = ASSIGNMENTS / f"{name}.py"
    for number, (replacements, _) in enumerate(CLASSES[name]):
        (folder / f"{number}.py").write_text(changed(solution, replacements))
    result = lossproof.check(folder, like=solution)
    said = [
        {f.part: f.mistake for f in report.findings} | dict.fromkeys(report.unchecked, DOUBT)
        for report in result.reports.values()
    ]
    assert said == [expected for _, expected in CLASSES[name]]
    assert [mark is None for mark in result.marks.values()] == [DOUBT in s.values() for s in said]
    return result


@pytest.mark.slow
def test_a_network_is_marked_function_by_function(tmp_path):
    result = marked("two_layers", tmp_path)
    assert [*result.marks.values()] == [100, 88.6, 88.6, 77.1, 88.6, 90, 90, 88.6, 88.6]
    page = result.feedback()["2"]
    assert re.search(r"<mark[^>]*>    dx = dout \* \(cache", page) and "#lesson-backprop" in page
    assert "np.tanh" not in page and "cache[0]**2" not in page


@pytest.mark.slow
@pytest.mark.parametrize("name", [*CLASSES][1:])
def test_other_assignments(tmp_path, name):
    marked(name, tmp_path)


@pytest.mark.slow
def test_a_student_s_functions_may_be_in_several_files(tmp_path):
    layers, _, rest = changed(TWO_LAYERS, [("x @ w + b", "x @ w")]).partition("def two_layer")
    (tmp_path / "layers.py").write_text(layers)
    (tmp_path / "net.py").write_text(f"from layers import *\ndef two_layer{rest}")
    (tmp_path / "plots.py").write_text("def draw(losses): print(losses)")
    points = {"affine_forward": 30, "sgd_step": 0}
    result = lossproof.check(tmp_path, like=TWO_LAYERS, one_student=True, points=points)
    tests = json.loads(result.to_gradescope())["tests"]
    assert [(t["name"], t["max_score"]) for t in tests if not t["score"]] == [
        ("affine_forward is right", 30)
    ]
    assert len(tests) == 9 and result.skipped == ("plots.py",)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("replacements", "options", "message"),
    [
        ([("x.T @ dout", "2 * x.T @ dout")], {}, "does not pass: affine_backward is wrong"),
        ([("def sgd_step(w, dw,", "def sgd_step(w, dw, box,"), ("* dw", "* dw / box.size()[1]")],
         {}, r"suit sgd_step \(at best, it raises TypeError.*\). Call it"),
        ([], {"points": {"gradient": 40}}, "no test is called 'gradient'; choose from affine_"),
    ],
)  # fmt: skip
def test_the_teacher_settles_the_solution_before_anyone_is_marked(
    tmp_path, replacements, options, message
):
    (tmp_path / "solution.py").write_text(changed(TWO_LAYERS, replacements))
    with pytest.raises(lossproof.BadInput, match=message):
        lossproof.check(TWO_LAYERS, like=tmp_path / "solution.py", **options)


GATE = """
import numpy as np
def gate_forward(x, logits):
    s = 1 / (1 + np.exp(-logits))
    return x * s, (x, s)
def gate_backward(dout, cache):
    x, s = cache
    return dout * s, (dout * x).sum(0) * s * (1 - s)
"""


@pytest.mark.slow
@pytest.mark.parametrize("shapes", [{}, {"x": "n,d", "logits": "d"}])
def test_a_parameter_that_a_batch_shares_is_not_marked_on_a_single_sample(tmp_path, shapes):
    solution, answer = tmp_path / "solution.py", tmp_path / "answer.py"
    solution.write_text(GATE.replace("logits):", 'logits):\n    "x: (N, D)"', 1))
    answer.write_text(GATE.replace("sum(0)", "mean(0)"))
    result = lossproof.check(answer, like=solution, shapes=shapes)
    assert [finding.mistake for finding in result.findings] == ["extra-1/n"]


@pytest.mark.slow
def test_an_exercise_from_a_solution_gives_no_answer_away(cli, tmp_path):
    def outcome():
        command = [sys.executable, "-m", "pytest", "-q", "-rA", "-p", "no:cacheprovider"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    assert cli("exercise", TWO_LAYERS, "-o", tmp_path).returncode == 0
    handed_out = "".join(path.read_text() for path in tmp_path.iterdir())
    lines = re.findall(r'(?m)^    ([^"].*)', TWO_LAYERS.read_text())
    assert len(lines) > 20 and not [line for line in lines if line in handed_out]
    assert "def affine_backward(dout, cache):" in handed_out and "Returns dx, dw, db." in handed_out
    assert "10 failed" in outcome()
    (tmp_path / "exercise.py").write_text(changed(TWO_LAYERS, [("w - learning", "w + learning")]))
    assert re.findall(r"FAILED .*\[(.*)\]", outcome()) == ["sgd_step is right"]
    (tmp_path / "exercise.py").write_text(TWO_LAYERS.read_text())
    assert "10 passed" in outcome()


@pytest.mark.slow
def test_an_inherited_answer_is_not_in_the_starter(cli, tmp_path):
    (tmp_path / "solution.py").write_text("""import numpy as np
class _Base:
    def forward(self, x):
        self.out = np.tanh(self.k * x)
        return self.out
    def backward(self, dout):
        return dout * self.k * (1 - self.out**2)
class Squash(_Base):
    def __init__(self):
        self.k = 2.0
Squash.count = 0
""")
    assert cli("exercise", "solution.py", "-o", "week", cwd=tmp_path).returncode == 0
    starter = (tmp_path / "week/exercise.py").read_text()
    assert "def backward" in starter and "tanh" not in starter and "self.out" not in starter


COURSE = """import numpy as np
def draw(words, count):
    return [words.sampleIndex() for _ in range(count)]
def _shrunk(v):
    # START CODE HERE
    return np.arctan(v)
    # END CODE HERE
def pull(v, table, words):
    picked = draw(words, 3)  # given to you
    v = _shrunk(v)
    ### YOUR CODE HERE
    # a hint that gives it away: tanh
    total = np.tanh(table[picked] @ v).sum()
    ### END YOUR CODE
    return total
def window(names, places, table, words, each=pull):
    # BEGIN SOLUTION
    return sum(each(table[places[name], :], table, words) for name in names)
    # END SOLUTION
def test_window():
    words = type("Words", (), {"sampleIndex": lambda self: 1})()
    window(["a", "b", "a"], {"a": 0, "b": 4}, np.random.randn(9, 2), words)
if __name__ == "__main__":
    test_window()
"""


@pytest.mark.slow
@pytest.mark.parametrize("chosen", ["", ":pull,window"])
def test_a_helper_that_is_a_default_and_draws_from_a_data_set_is_charged_once(tmp_path, chosen):
    (tmp_path / "solution.py").write_text(COURSE)
    (tmp_path / "hw.py").write_text(COURSE.replace("np.tanh", "-np.tanh"))
    result = lossproof.check(tmp_path / "hw.py", like=f"{tmp_path / 'solution.py'}{chosen}")
    (report,) = result.reports.values()
    assert [*report.checked] == ["pull", "window"]
    assert [(f.part, f.mistake) for f in report.findings] == [("pull", "sign")]


@pytest.mark.slow
def test_a_starter_keeps_what_lies_outside_the_bracketed_answers(cli, tmp_path):
    (tmp_path / "solution.py").write_text(COURSE)
    assert cli("exercise", "solution.py", "-o", "week", cwd=tmp_path).returncode == 0
    starter = (tmp_path / "week/exercise.py").read_text()
    assert "sampleIndex() for" in starter and "draw(words, 3)  # given to you" in starter
    assert "tan" not in starter and "places[" not in starter
    assert starter.count("raise NotImplementedError") == 3 and "# END SOLUTION" in starter


@pytest.mark.slow
@pytest.mark.parametrize(("call", "verdict"), [("", "partly checked"), ("(np.ones(3))", "failed")])
def test_a_crash_is_charged_only_on_shapes_that_the_solution_gives(tmp_path, call, verdict):
    solution = "import numpy as np\ndef shrink(x):\n    return x / (1 + np.sum(x**2))\n"
    (tmp_path / "solution.py").write_text(f"{solution}shrink{call}\n")
    (tmp_path / "hw.py").write_text(solution.replace("x**2", "x[:, :, :, 0] ** 2"))
    result = lossproof.check(tmp_path / "hw.py", like=tmp_path / "solution.py")
    assert (result.verdict == "failed") == (verdict == "failed")
    assert (result.marks["hw.py"] is None) == (verdict != "failed")


@pytest.mark.parametrize(
    ("lines", "regions", "alone"),
    [
        ("# TODO: add|# START OF YOUR CODE|a|# END OF YOUR CODE|###|# END OF YOUR CODE", [[3]], []),
        ("# TODO: add,|# please|a|# TODO: tidy|b|# END OF YOUR CODE", [[3, 4, 5]], []),
        ("# TODO: add|def f():|a|# END OF YOUR CODE", [], [4]),
        ("# YOUR CODE HERE|a|# YOUR CODE HERE|b|# END YOUR CODE", [], [1]),
    ],
)
def test_answers_are_bracketed_as_courses_do_it(lines, regions, alone):
    text = lines.replace("|", "\n")
    assert ([*map(list, answer_regions(text))], unpaired(text)) == (regions, alone)


@pytest.mark.slow
def test_a_finding_is_at_the_line_that_ran_and_a_blank_mark_keeps_the_other_tests(tmp_path):
    solution = ASSIGNMENTS / "batch_norm.py"
    text = changed(solution, [("(1 - momentum) * mu", "mu"), ("< p) / p", "> p) / p")])
    (tmp_path / "hw.py").write_text(text)
    result = lossproof.check(tmp_path, like=solution)
    (finding,) = result.reports["hw.py"].findings
    assert "momentum * running_mean + mu" in text.splitlines()[finding.line - 1]
    (row,) = csv.DictReader(result.to_csv().splitlines())
    tested = [row[f"{name} is right"] for name in ("batchnorm_forward", "batchnorm_backward")]
    assert (row["mark"], *tested, row["dropout_forward is right"]) == ("", "0", "1", "")


LAYERS_WITHOUT_SHAPES = """
import numpy as np
def rms_forward(x, gamma):
    r = np.sqrt((x**2).mean(axis=1, keepdims=True) + 1e-6)
    return x / r * gamma, (x, gamma, r)
def rms_backward(dout, cache):
    x, gamma, r = cache
    g = dout * gamma
    dgamma = (dout * x / r).sum(0)
    return g / r - x * (g * x).mean(axis=1, keepdims=True) / r**3, dgamma
def prelu_forward(x, a):
    return np.where(x > 0, x, a * x), (x, a)
def prelu_backward(dout, cache):
    x, a = cache
    return dout * np.where(x > 0, 1, a), (dout * np.minimum(x, 0)).reshape(-1, a.size).sum(0)
def shift_forward(u, c):
    return np.tanh(u + c), np.tanh(u + c)
def shift_backward(g, cache):
    return g * (1 - cache**2), (g * (1 - cache**2)).sum(0, keepdims=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("right", "wrong"), [(".sum(0", ".mean(0"), (".mean(0", ".sum(0")])
def test_a_mean_for_a_sum_is_charged_where_no_shape_is_written(tmp_path, right, wrong):
    solution = LAYERS_WITHOUT_SHAPES.replace(".sum(0", right)
    (tmp_path / "solution.py").write_text(solution)
    (tmp_path / "hw.py").write_text(solution.replace(right, wrong))
    result = lossproof.check(tmp_path / "hw.py", like=tmp_path / "solution.py")
    charged = {finding.function for finding in result.findings}
    assert charged == {"rms_backward", "prelu_backward", "shift_backward"}


@pytest.mark.slow
def test_nobody_is_marked_on_guessed_inputs_that_leave_a_sum_one_term(tmp_path):
    solution = tmp_path / "solution.py"
    solution.write_text("def pool(x):\n    return (x**2).sum(axis=0).reshape(x.shape)\n")
    with pytest.raises(lossproof.BadInput, match=r"pool \(.*a mean would pass for a sum"):
        lossproof.check(solution, like=solution)


UNREACHED = """import numpy as np
def pull(x, box=None):
    if len(x) > 10_000:
        x = x / len(x)
    return np.tanh(x) * (box.size()[1] if box else 1)
"""


@pytest.mark.slow
def test_the_teacher_settles_a_line_or_an_argument_that_no_input_exercises(tmp_path):
    solution = tmp_path / "solution.py"
    solution.write_text(UNREACHED)
    with pytest.raises(lossproof.BadInput, match=r"line 4 of pull, or .* its argument box"):
        lossproof.check(solution, like=solution)
    solution.write_text(re.sub(r"(?m):$", ":  # pragma: no cover", UNREACHED))
    assert lossproof.check(solution, like=solution).verdict == "passed"


HEADS = """import numpy as np
def mix(X, Wa, Wb, Wo, heads):
    B, T, D = X.shape
    a, b = ((X @ W).reshape(B, T, heads, D // heads) for W in (Wa, Wb))
    return (a * b.mean(axis=3, keepdims=True)).reshape(B, T, D) @ Wo
"""


@pytest.mark.slow
def test_a_size_that_is_written_out_is_kept_and_no_name_shares_it(tmp_path):
    solution, said = tmp_path / "solution.py", []
    solution.write_text(HEADS)
    options = {"shapes": {"X": "B,T,3"}, "arguments": {"heads": 1}, "progress": said.append}
    assert lossproof.check(solution, like=solution, **options).verdict == "passed"
    assert any("X 7×5×3, Wa 3×3, Wb 3×3" in remark for remark in said)


LOOSELY_SPECIFIED = {
    "one-hot labels": (
        "class Loss:\n"
        "    def forward(self, x, y): return -np.sum(y * np.log(x), axis=1).mean()\n"
        "    def backward(self, x, y): return -y / x / len(y)\n",
        ("np.sum(y * np.log(x), axis=1)", "np.log(x[np.arange(len(x)), y.argmax(1)])"),
        ("/ len(y)", ""),
    ),
    "a label for each sample": (
        "class _Base:\n"
        "    def loss(self, probabilities, y):\n"
        "        'probabilities: (N, classes)'\n"
        "        return -np.log(probabilities[np.arange(len(probabilities)), y]).mean()\n",
        ("len(probabilities)", "len(y)"),
        (".mean()", ".sum()"),
    ),
    "a term that is always 0": (
        "class Centre:\n"
        "    def __init__(self, size): self.gain = np.ones((1, size))\n"
        "    def forward(self, x):\n"
        "        self.centred = x - x.mean(0)\n"
        "        return self.gain * self.centred\n"
        "    def backward(self, dout):\n"
        "        return self.gain * (dout - dout.mean(0)) + 0 * self.centred.mean(0)\n",
        (" + 0 * self.centred.mean(0)", ""),
        (" - dout.mean(0)", ""),
    ),
    "zeros that stand for a variance": (
        "def step(w, dw, m, v):\n"
        "    m = 0.9 * m + dw\n"
        "    return w - m / np.sqrt(v + dw**2), m\n"
        "step(np.ones(4), np.ones(4) / 2, np.zeros(4), np.zeros(4))\n",
        ("0.9 * m", "0.9 * m.copy()"),
        ("v + dw**2", "v"),
    ),
    "a function as an argument": (
        "def square(x): return x**2\n"
        "def cube(x): return x**3\n"
        "def total(x, term=square): return np.sum(term(x))\n",
        ("np.sum(term(x))", "term(x).sum()"),
        ("term(x)", "square(x)"),
    ),
    "an optimiser's state": (
        "def step(w, dw, v, lr):\n"
        "    new_v = 0.9 * v + dw\n"
        "    return w - lr * new_v, {'v': new_v, 'lr': lr}\n",
        ("0.9 * v + dw", "dw + v * 0.9"),
        ("'v': new_v", "'v': v"),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LOOSELY_SPECIFIED)
def test_guessed_inputs_are_those_that_a_right_answer_may_count_on(tmp_path, name):
    code, right, wrong = LOOSELY_SPECIFIED[name]
    solution, answer = tmp_path / "solution.py", tmp_path / "hw.py"
    solution.write_text(code := f"import numpy as np\n{code}")
    for change, verdict in ((right, "passed"), (wrong, "failed")):
        answer.write_text(code.replace(*change))
        assert lossproof.check(answer, like=solution).verdict == verdict


@pytest.mark.slow
def test_nobody_is_marked_on_a_made_up_cache(tmp_path):
    solution = tmp_path / "solution.py"
    solution.write_text(
        "def scan_forward(box): return box.unpack()\n"
        "def scan_backward(dout, caches): return dout * caches[0]\n"
    )
    with pytest.raises(lossproof.BadInput, match="it ran only on a made-up caches"):
        lossproof.check(solution, like=f"{solution}:scan_backward")
