"""Figures, drawn by Matplotlib. The same figure gives the same bytes."""

from __future__ import annotations

import io
import math

import matplotlib
from matplotlib.figure import Figure as Canvas

from derive.document import Figure

_STYLES = {"line": "-", "dashed": "--", "points": "."}
_ACROSS = 3
_SETTINGS = {
    "svg.hashsalt": "lossproof",
    "svg.fonttype": "none",
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def svg(figure: Figure) -> str:
    columns = min(len(figure.plots), _ACROSS)
    rows = math.ceil(len(figure.plots) / columns)
    first, *others = ([series.label for series in plot.series] for plot in figure.plots)
    shared = any(first) and bool(others) and all(labels == first for labels in others)
    with matplotlib.rc_context({**matplotlib.rcParamsDefault, **_SETTINGS}):
        canvas = Canvas(figsize=(2.2 + 2.2 * columns, 3.2 * rows))
        for place, plot in enumerate(figure.plots, start=1):
            axes = canvas.add_subplot(rows, columns, place)
            for series in plot.series:
                axes.plot(series.x, series.y, _STYLES[series.style], label=series.label)
            axes.set(title=plot.title, xlabel=plot.x_label, ylabel=plot.y_label)
            for name, is_log in (("x", plot.log_x), ("y", plot.log_y)):
                if is_log:
                    axes.set(**{f"{name}scale": "log"})
                    getattr(axes, f"{name}axis").set_major_formatter("{x:g}")
            if plot.x_ticks:
                axes.set_xticks(range(len(plot.x_ticks)), plot.x_ticks, rotation=60, ha="right")
            axes.minorticks_off()
            if any(series.label for series in plot.series) and not shared:
                axes.legend(frameon=False, fontsize=8)
        if shared:
            entries = axes.get_legend_handles_labels()
            canvas.legend(*entries, loc="upper center", ncols=4, frameon=False)
        canvas.tight_layout(rect=(0, 0, 1, 1 - shared * 0.08 / rows))
        drawing = io.StringIO()
        canvas.savefig(
            drawing, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    text = drawing.getvalue()
    return text[text.index("<svg") :]
