"""One look for every figure."""

from html import escape
from typing import Any

from lateo.present.figures.figure import Plot, Spec

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INK, MUTED, GREY, RULE = "#1b2733", "#566573", "#a4afb9", "#e7ebef"
_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, INK)
_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "cross")

BACKGROUND = {"showlegend": False, "hoverinfo": "skip"}
"""For a trace that only helps to read the others."""

_AXIS = {
    "automargin": True,
    "gridcolor": RULE,
    "zeroline": False,
    "showline": True,
    "linecolor": GREY,
    "ticks": "outside",
    "ticklen": 4,
    "tickcolor": GREY,
    # Superscripts need inline styles, which the Content-Security-Policy forbids.
    "exponentformat": "none",
    "separatethousands": True,
    "title": {"standoff": 7, "font": {"size": 13, "color": INK}},
}
_LAYOUT = {
    "font": {"family": "Inter, Segoe UI, Roboto, Helvetica, Arial, sans-serif", "size": 12, "color": MUTED},
    # Enough for the usual labels, since plotly draws everything again if it has to make room.
    "margin": {"l": 68, "r": 14, "t": 44, "b": 54},
    "legend": {"orientation": "h", "tracegroupgap": 0, "x": 0, "y": 1, "yanchor": "bottom"},
    "hovermode": "closest",
    "hoverlabel": {"bgcolor": "white", "bordercolor": GREY, "font": {"color": INK}, "namelength": -1},
    "xaxis": _AXIS,
    "yaxis": _AXIS,
}


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def tint(index: int, opacity: float) -> str:
    """As rgba, since plotly 6.0 refuses an opacity in a hexadecimal colour."""
    return "rgba({}, {}, {}, {})".format(*bytes.fromhex(colour(index)[1:]), opacity)


def marker(index: int, **more: Any) -> Spec:
    """Shapes tell the groups apart once the colours have run out."""
    return {"color": colour(index), "symbol": _SYMBOLS[index // len(_COLOURS) % len(_SYMBOLS)], **more}


def text(value: object, characters: int = 200) -> str:
    """Users' text as text, since plotly reads some HTML in labels. Long names lose their middle."""
    words = str(value)
    if len(words) > characters:
        words = f"{words[: characters // 2]}…{words[1 - (characters + 1) // 2 :]}"
    return escape(words, quote=False)


def axis(title: str = "", **more: Any) -> Spec:
    return {"title": {"text": text(title, 60)}, **more}


def named_axis(names: list[Any], characters: int = 28, **more: Any) -> Spec:
    """Names at 0, 1, 2 and so on. A category axis would merge names that look alike once shortened."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [text(name, characters) for name in names]}
    return ticks | {"showgrid": False, "ticks": "", "ticklabelstandoff": 5, **more}


def plot(data: list[Spec], x: Spec, y: Spec, height: int = 340, note: str = "", **layout: Any) -> Plot:
    return Plot(
        data, {"template": {"layout": _LAYOUT}, "xaxis": x, "yaxis": y, "height": height, **layout}, note
    )


def empty(reason: str) -> Plot:
    return Plot([], {}, reason)
