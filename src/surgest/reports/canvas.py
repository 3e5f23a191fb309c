"""What all figures share: their style, their colours and their way into a page."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import cycle
from typing import ParamSpec

import matplotlib
from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")

STYLE = {
    # A label such as `$x$` is text, not a formula.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "surgest",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
}
# Paul Tol's muted scheme, then colours of his other schemes, all made for colour-blind readers.
PALETTE = (
    *("#332288", "#88CCEE", "#44AA99", "#DDCC77", "#CC6677", "#117733", "#999933", "#AA4499", "#882255"),
    *("#EE7733", "#0077BB", "#FFAABB", "#BBCC33", "#663333", "#225555", "#CC3311"),
)
INK = PALETTE[0]
GREY = "#999999"


def gesture_colours(labels: Sequence[str]) -> dict[str, str]:
    return dict(zip(labels, cycle(PALETTE)))


def as_image(draw: Callable[Arguments, Figure]) -> Callable[Arguments, str]:
    """Make a function that draws a figure return it as the `src` of an image."""

    @wraps(draw)
    def drawn(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        svg = io.BytesIO()
        with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
            draw(*args, **kwargs).savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

    return drawn
