"""Plots as data, which each format draws in its own way."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

from derive.expr.term import Term

Numbers = Any  # a sequence of floats, or an array
Style = Literal["line", "dashed", "faint", "thick", "points", "crosses", "dots"]
STYLES = get_args(Style)


@dataclass(frozen=True)
class Series:
    label: str
    x: Numbers
    y: Numbers
    style: Style = "line"
    colour: int | None = None  # a place in `PALETTE`; by default, the series' place in its plot


# Told apart by readers with any common form of colour blindness, on a light page or a dark one.
# The last is a neutral grey.
PALETTE = ("1F7FBF", "D55E00", "009E73", "CC79A7", "E69F00", "56B4E9", "7A7A7A")


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    log_x: bool = False
    log_y: bool = False
    x_ticks: tuple[str, ...] = ()  # names for x = 0, 1, 2 and so on
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    square: bool = False

    def coloured(self) -> Iterator[tuple[Series, str]]:
        for place, series in enumerate(self.series):
            yield (
                series,
                PALETTE[(place if series.colour is None else series.colour) % len(PALETTE)],
            )


@dataclass(frozen=True)
class Figure:
    plots: tuple[Plot, ...]  # side by side, or stacked on a narrow screen
    caption: str

    @property
    def shares_legend(self) -> bool:
        first, *others = ([s.label for s in plot.series if s.label] for plot in self.plots)
        return bool(first and others) and all(labels == first for labels in others)


@dataclass(frozen=True)
class Node:
    name: Term
    column: int
    row: int
    is_marked: bool = False


@dataclass(frozen=True)
class Diagram(Figure):
    """A figure of nodes and arrows, in place of plots.

    An arrow runs to the right along its start's row, which must be free, and turns only in the gap
    before its end's column.
    """

    nodes: tuple[Node, ...] = ()
    arrows: tuple[tuple[int, int], ...] = ()  # between places in `nodes`
    shares_legend = False


@dataclass(frozen=True)
class Slider:
    name: str
    values: Numbers
    start: int = 0  # a place among the values


@dataclass(frozen=True)
class Sliders:
    """A figure for each setting of some sliders, all on the axes of the one they start at."""

    sliders: tuple[Slider, ...]
    draw: Callable[..., Figure]

    @property
    def still(self) -> Figure:
        return self.draw(*(slider.values[slider.start] for slider in self.sliders))
