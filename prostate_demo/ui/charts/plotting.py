"""A 2D chart as data, and the component in `frontend/` that draws it as SVG."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import streamlit as st

from prostate_demo.evaluation.metrics.intervals import Estimate
from prostate_demo.imaging.geometry import Floats
from prostate_demo.ui.viewer import components

FRONTEND_DIRECTORY = Path(__file__).with_name("frontend")
_CHART_STYLE = (FRONTEND_DIRECTORY / "chart.css").read_text("utf-8")

type Values = Sequence[float | None] | Floats
type Dash = Literal["solid", "dash", "dot", "dashdot"]


@dataclass(frozen=True, slots=True)
class Axis:
    title: str
    low: float = 0
    high: float = 1
    kind: Literal["linear", "integer", "percent", "log"] = "linear"
    categories: Sequence[str] = ()  # if given, the tick labels at 0, 1, 2 and so on


@dataclass(frozen=True, slots=True)
class Series:
    """One line, band, or set of points or bars. A `y` of None is not drawn.

    Attributes:
        name: The legend entry; an empty name has none.
        low: The lower end of each point's interval, or the band's lower edge.
        high: The upper end, likewise.
        labels: One tooltip per point. Only a series with labels can be hovered or clicked.
        notes: One short text above each bar, shown where the bars are wide enough.
        bar_width: In the x axis's units.
        selected: The index of the highlighted bar.
    """

    name: str
    x: Values
    y: Values
    color: str
    kind: Literal["line", "line+points", "points", "point", "bars", "band", "area"] = "line"
    dash: Dash = "solid"
    low: Values = ()
    high: Values = ()
    labels: Sequence[str] = ()
    notes: Sequence[str] = ()
    bar_width: float = 0.8
    selected: int | None = None

    def with_estimates(self, estimates: Sequence[Estimate | None]) -> Self:
        """Return a copy whose `y`, `low` and `high` come from `estimates`."""
        return replace(
            self,
            y=[estimate.value if estimate else None for estimate in estimates],
            low=[estimate.low if estimate else None for estimate in estimates],
            high=[estimate.high if estimate else None for estimate in estimates],
        )


@dataclass(frozen=True, slots=True)
class Chart:
    """`on_click="slice"` treats x as a slice number, and links the chart to the page's viewer."""

    x_axis: Axis
    y_axis: Axis
    series: Sequence[Series]
    height: int = 260
    show_legend: bool = True
    on_click: Literal["slice", "server"] | None = None


def draw_chart(chart: Chart, key: str, on_select: Callable[[int, int], None] | None = None) -> None:
    """Mount `chart` on the page.

    Args:
        chart: What to draw.
        key: The component's key, which also names its CSS class `st-key-KEY`.
        on_select: Called with the series index and the point index before the rerun that each
            click causes, also when the same point is clicked again.
    """

    def handle_click() -> None:
        match st.session_state[key].get("select"):  # from the browser, so validated
            case [int(series), int(point)] if (
                on_select
                and series in range(len(chart.series))
                and point in range(len(chart.series[series].labels))
            ):
                on_select(series, point)

    component = st.components.v2.component(
        "prostate_chart",
        css=_CHART_STYLE,
        js=components.build_module(FRONTEND_DIRECTORY / "chart.js"),
    )
    spec = replace(chart, on_click="server") if on_select else chart
    data = json.loads(json.dumps(spec, default=_encode_value))
    component(key=key, data=data, on_select_change=handle_click)


def load_figure_styles() -> None:
    """Add the style sheet of the icon array and the diagrams to the page."""
    st.html(FRONTEND_DIRECTORY / "figures.css")


def _encode_value(value: object) -> object:
    if is_dataclass(value):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return np.asarray(value).tolist()
