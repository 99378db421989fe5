"""Figures as pgfplots code, so that a LaTeX file needs no other file."""

from __future__ import annotations

import math

from derive.document.figures import Diagram, Figure, Plot, Series
from derive.document.render.diagrams import tikz
from derive.document.render.latex_escape import comment, escape

_STYLES = {
    "line": "line width=1pt",
    "dashed": "line width=1pt, dashed",
    "faint": "line width=0.5pt, opacity=0.45",
    "thick": "line width=3pt",
    "points": "only marks, mark=*, mark size=1.4pt",
    "dots": "only marks, mark=*, mark size=2.4pt",
    "crosses": "only marks, mark=x, mark size=2.3pt, line width=0.8pt",
}
_SIZES = {1: (9.0, 5.0), 2: (6.2, 4.4), 3: (3.7, 3.7)}  # of one plot's axes, in centimetres
_LABELS = 1.85  # centimetres beside the axes
_AXIS = (
    "scale only axis, axis x line*=bottom, axis y line*=left, unbounded coords=jump, "
    r"font=\footnotesize, tick align=outside, scaled ticks=false, clip marker paths=true, "
    "xminorticks=false, yminorticks=false, title style={yshift=-4pt}, "
    "tick label style={/pgf/number format/.cd, fixed, precision=3, 1000 sep={}}"
)


def drawing(figure: Figure) -> str:
    """The figure, or only its caption in a document that has not loaded pgfplots."""
    columns = min(len(figure.plots), 3)
    plots = [
        rf"\begin{{minipage}}[t]{{{0.99 / columns:.3f}\linewidth}}\centering"
        f"\n{_axis(plot, *_SIZES[columns])}\n\n"
        f"{'' if figure.shares_legend else _legend(plot)}\n\\end{{minipage}}"
        for plot in figure.plots
    ]
    plots += [tikz(figure)] if isinstance(figure, Diagram) else []
    legend = _legend(figure.plots[0]) if figure.shares_legend else ""
    return (
        "\n\\par\\ifdefined\\pgfplotsset"
        "\n\\smallskip\\noindent\\begin{minipage}{\\linewidth}\\centering\\footnotesize\n"
        + "\\hspace{0pt}%\n".join(plots)
        + f"\n\n\\smallskip {legend}\n\n\\smallskip\\small {_label(escape(figure.caption))}\n"
        + "\\end{minipage}\\par\\smallskip\n"
        + _label(rf"\else\par\emph{{Figure, which needs pgfplots: {escape(figure.caption)}}}\par")
        + "\n\\fi\n"
    )


def _label(line: str) -> str:
    """A line of a caption or a legend, whose equations only say at which values it was drawn."""
    return line + comment("reading") * ("=" in line.rpartition(";}")[2])


def _style(series: Series, colour: str) -> str:
    red, green, blue = bytes.fromhex(colour)
    return f"color={{rgb,255:red,{red};green,{green};blue,{blue}}}, {_STYLES[series.style]}"


def _legend(plot: Plot) -> str:
    entries = []
    for series, colour in plot.coloured():
        points = "(0,0)" if "marks" in _STYLES[series.style] else "(0,0) (0.45,0)"
        sample = rf"\draw[{_style(series, colour)}] plot coordinates {{{points}}};"
        entry = rf"\mbox{{\tikz[baseline=-0.6ex]{{{sample}}} {escape(series.label)}}}"
        entries += [entry] * bool(series.label)
    return "\n".join(map(_label, [*(rf"{entry} \quad" for entry in entries[:-1]), *entries[-1:]]))


def _axis(plot: Plot, width: float, height: float) -> str:
    width, height = (min(width, 5.2),) * 2 if plot.square else (width, height)
    # A fragment's page may be narrower than ours.
    across = rf"{{min({width}cm, \linewidth-{_LABELS}cm)}}"
    options = [_AXIS, f"width={across}, height={across if plot.square else f'{height}cm'}"]
    for name, text in (("title", plot.title), ("xlabel", plot.x_label), ("ylabel", plot.y_label)):
        options += [rf"{name}={{\strut {escape(text)}}}"] * bool(text)
    for name, is_log, ends in (("x", plot.log_x, plot.x_range), ("y", plot.log_y, plot.y_range)):
        options += [f"{name}mode=log"] * is_log
        options += [f"{name}min={ends[0]:g}, {name}max={ends[1]:g}"] if ends else []
        options += [] if ends else [f"enlarge {name} limits=0.04"]
    if plot.log_x:  # pgfplots would label every power of ten, however many
        powers = [round(math.log10(x)) for series in plot.series for x in series.x if x > 0] or [0]
        ticks = range(min(powers), max(powers) + 1, (max(powers) - min(powers)) // 6 + 1)
        options.append(f"xtickten={{{','.join(map(str, ticks))}}}")
    if plot.x_ticks:
        names = ",".join(f"{{{escape(tick)}}}" for tick in plot.x_ticks)
        options.append(f"xtick={{0,...,{len(plot.x_ticks) - 1}}}, xticklabels={{{names}}}")
    curves = [
        rf"\addplot[{_style(series, colour)}] coordinates {{{_coordinates(series)}}};"
        for series, colour in plot.coloured()
        if len(series.x)
    ]
    start = rf"\begin{{tikzpicture}}\begin{{axis}}[{', '.join(options)}]"
    return "\n".join([start, *curves, r"\end{axis}\end{tikzpicture}"])


def _coordinates(series: Series) -> str:
    pairs = [
        f"({x:.5g},{y:.5g})" if math.isfinite(x + y) else "(nan,nan)"
        for x, y in zip(series.x, series.y, strict=True)
    ]
    return "\n".join(" ".join(pairs[k : k + 5]) for k in range(0, len(pairs), 5))
