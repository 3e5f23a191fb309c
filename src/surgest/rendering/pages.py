"""Rendering a page from its template. Every value is escaped."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import count
from pathlib import PurePath
from typing import Any

import pandas as pd
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from surgest.core.wording import counted
from surgest.outcomes.kinds.registry import kind_of, stored_kind
from surgest.recognition.registry import TITLES
from surgest.rendering import formatting
from surgest.rendering.canvas import SVG, Image, data_address
from surgest.rendering.figures import clock
from surgest.rendering.standalone_figure import standalone_layout

SITE = {
    "index.html": "Findings",
    "outcomes.html": "Outcomes",
    "associations.html": "Associations",
    "concordance.html": "Concordance",
    "validation.html": "Validation",
    "style.html": "Style",
    "scaling.html": "More cases",
    "sites.html": "Sites",
    "fairness.html": "Fairness",
    "privacy.html": "Privacy",
    "epsilon.html": "Private training",
}
FILTERS = ("number", "percent", "p_value", "named", "group_name", "prose", "in_sentence", "joined")


def render(template: str, **values: Any) -> str:
    """`menu` has the pages beside it, and `here` its own file if that is not named after the template."""
    values = {"menu": SITE, "here": f"{PurePath(template).parent.name or PurePath(template).stem}.html"} | values
    page, numbers = PurePath(values["here"]).stem, count(1)

    def files_of(image: Image, title: str, note: str, key: Mapping[str, str], name: Any) -> dict[str, str]:
        layout = standalone_layout(image.svg, title, note, key, name, values["simulated"])
        words = "-".join(re.findall(r"[^\W_]+", title.lower()))[:80]
        return {
            "stem": f"{page}-{next(numbers)}-{words}",
            "shown": data_address(SVG, image.svg),
            "download": data_address(SVG, _environment().get_template("figure.svg").render(layout)),
        }

    # In a workspace each page has a folder of tables. A command's own pages have theirs beside them.
    tables_folder = f"{page}/" if values["menu"] is SITE else ""
    return _environment().get_template(template).render(values, files_of=files_of, tables_folder=tables_folder)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("surgest.rendering"), PackageLoader("surgest", "")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(formatting, name) for name in FILTERS} | {"clock": clock, "counted": counted}
    environment.tests["known"] = pd.notna
    environment.globals |= {"RECOGNISERS": TITLES, "MEASURES": formatting.MEASURES}
    environment.globals |= {"kind_of": kind_of, "stored_kind": stored_kind, "has_interval": formatting.has_interval}
    return environment
