"""A diagram of named nodes and arrows, in TikZ and in SVG."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape
from itertools import accumulate

from derive.document.figures import Diagram, Node
from derive.printing import latex, unicode

# Lengths are in centimetres, and a point is a complex number.
_SIDE, _LETTER = 0.6, 0.2  # of the smallest node, and the width of a letter in a longer name
_ROW, _PAGE = 0.85, 15.5
_GAPS = 0.5, 1.2  # the least and the most between columns
_HEAD = 0.17  # an arrow ends straight for so long
_PIXELS = 42  # to a centimetre


class Layout:
    """Where the nodes and the arrows lie. The nodes of a column have the same width."""

    def __init__(self, diagram: Diagram) -> None:
        self.diagram = diagram
        self.widths = [_SIDE] * (1 + max(node.column for node in diagram.nodes))
        for node in diagram.nodes:
            width = _LETTER * (len(unicode(node.name)) + 1)
            self.widths[node.column] = max(self.widths[node.column], width)
        room = (_PAGE - sum(self.widths)) / max(len(self.widths) - 1, 1)
        self.gap = min(max(room, _GAPS[0]), _GAPS[1])
        self.lefts = [0, *accumulate(width + self.gap for width in self.widths)]

    def box(self, node: Node) -> tuple[complex, complex]:
        """The centre and the size."""
        width = self.widths[node.column]
        return complex(self.lefts[node.column] + width / 2, _ROW * node.row), complex(width, _SIDE)

    def arrows(self) -> Iterator[tuple[complex, ...]]:
        """Each arrow's tail, the four points of the Bézier curve by which it turns, and its tip."""
        for ends in self.diagram.arrows:
            start, end = (self.diagram.nodes[k] for k in ends)
            tail = complex(self.lefts[start.column + 1] - self.gap, _ROW * start.row)
            tip = complex(self.lefts[end.column], _ROW * end.row)
            turn, reach = complex(tip.real - self.gap, tail.imag), (self.gap - _HEAD) / 2
            yield tail, turn, turn + reach, tip - _HEAD - reach, tip - _HEAD, tip


def tikz(diagram: Diagram) -> str:
    layout, lines = Layout(diagram), [r"\begin{tikzpicture}[>=stealth, font=\small]"]

    def pair(point: complex) -> str:
        return f"({point.real:.2f},{point.imag:.2f})"

    for node in diagram.nodes:
        centre, size = layout.box(node)
        style = "rounded corners" + ", fill=blue!10" * node.is_marked
        lines.append(rf"\draw[{style}] {pair(centre - size / 2)} rectangle +{pair(size)};")
        lines.append(rf"\node at {pair(centre)} {{${latex(node.name)}$}};")
    for points in layout.arrows():
        path = "{} -- {} .. controls {} and {} .. {} -- {}".format(*map(pair, points))
        lines.append(rf"\draw[->] {path};")
    return "\n".join([*lines, r"\end{tikzpicture}"])


def svg(diagram: Diagram) -> str:
    layout, rows = Layout(diagram), [node.row for node in diagram.nodes]
    corner = complex(-_SIDE / 2, _ROW * max(rows) + _SIDE)

    def pixels(point: complex) -> tuple[str, str]:
        return f"{(point - corner).real * _PIXELS:.1f}", f"{(corner - point).imag * _PIXELS:.1f}"

    parts = []
    for *points, tip in layout.arrows():
        head = (tip - _HEAD * (1 + 0.4j), tip, tip - _HEAD * (1 - 0.4j))
        pairs = (" ".join(pixels(point)) for point in (*points, tip, *head))
        parts.append('<path d="M{}L{}C{} {} {}L{}M{}L{}L{}" fill="none"/>'.format(*pairs))
    for node in diagram.nodes:
        centre, size = layout.box(node)
        (x, y), (left, top) = pixels(centre), pixels(centre - size.conjugate() / 2)
        fill = "#e0e6ff" if node.is_marked else "#fff"
        parts += [
            f'<rect x="{left}" y="{top}" width="{size.real * _PIXELS:.1f}" '
            f'height="{size.imag * _PIXELS:.1f}" rx="6" fill="{fill}"/>',
            f'<text x="{x}" y="{y}" dy="4" stroke="none">{escape(unicode(node.name))}</text>',
        ]
    right = layout.lefts[-1] - layout.gap + _SIDE / 2
    width, height = pixels(complex(right, _ROW * min(rows) - _SIDE))
    style = 'stroke="#333" fill="#000" font-size="13" text-anchor="middle"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" viewBox="0 0 {width} {height}" '
        f"{style}>{''.join(parts)}</svg>"
    )
