"""The computation graph of a matrix handout, and the functions that the handout defines."""

import numpy as np
import pytest

import lossproof
from derive.document.figures import Diagram, Node
from derive.document.render.diagrams import Layout
from derive.expr.term import symbol
from derive.matrix.naming import with_intermediates
from derive.matrix.notation.elaborate import graph_of
from derive.matrix.picture import picture
from derive.matrix.spec import matrix_request

NETWORK = "L = sum(softplus(s) - y ⊙ s) + norm(W)^2 where s = H v + X u + c, H = tanh(X W + b)"
SHAPES = {"X": "n,d", "y": "n", "W": "d,h", "b": "h", "v": "h", "u": "d", "c": ""}


def nodes_crossed(diagram):
    layout, t = Layout(diagram), np.linspace(0, 1, 200)
    points = []
    for tail, a, b, c, d, tip in layout.arrows():
        curve = (1 - t) ** 3 * a + 3 * (1 - t) ** 2 * t * b + 3 * (1 - t) * t**2 * c + t**3 * d
        points += [tail + t * (a - tail), curve, d + t * (tip - d)]
    points, crossed = np.concatenate(points), []
    for node in diagram.nodes:
        centre, size = layout.box(node)
        away = 2.01 * (points - centre)
        if np.any((abs(away.real) < size.real) & (abs(away.imag) < size.imag)):
            crossed.append(node)
    return crossed


def test_an_arrow_through_a_node_is_noticed():
    nodes = tuple(Node(symbol(name), column, 0) for column, name in enumerate("abc"))
    assert nodes_crossed(Diagram((), "", nodes, ((0, 2),))) == [nodes[1]]


@pytest.mark.parametrize("formula", [NETWORK, *lossproof.losses().expressions])
def test_no_arrow_passes_through_a_node(formula):
    inputs = (SHAPES, ["W", "v"]) if formula == NETWORK else (None, None)
    diagram = picture(with_intermediates(graph_of(matrix_request(formula, *inputs))))
    assert len({(node.column, node.row) for node in diagram.nodes}) == len(diagram.nodes)
    assert not nodes_crossed(diagram)


def test_a_handout_defines_the_functions_that_it_uses():
    text = lossproof.derive("sum(softplus(w))", shapes={"w": "d"}, wrt="w").render("text")
    words = " ".join(text.split())
    assert "softplus(t) is log(1 + exp(t))" in words
    assert "σ(t) is the sigmoid, 1/(1 + exp(−t))" in words
