"""Rendering a page from its template. Every value is escaped."""

from functools import cache
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from surgest.outcomes.kinds.registry import kind_of, stored_kind
from surgest.recognition.registry import TITLES
from surgest.reports.figures import clock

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


def render(template: str, **values: Any) -> str:
    """`menu` has the pages beside it, and `here` its own file if that is not named after the template."""
    return _environment().get_template(template).render({"menu": SITE, "here": template} | values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("surgest.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "p_value": _p_value, "clock": clock, "named": _named}
    environment.globals["RECOGNISERS"] = TITLES
    environment.tests["known"] = pd.notna
    environment.globals |= {"kind_of": kind_of, "stored_kind": stored_kind}
    return environment


def _named(name: str, kind: str) -> Markup:
    """The name of a case, a surgeon or a site, marked for a de-identified copy."""
    return Markup('<span data-name="{}">{}</span>').format(kind, name)


def _number(value: float | None, decimals: int = 2) -> str:
    if value is None or pd.isna(value):
        return "\N{EN DASH}"
    return f"{value:z.{decimals if abs(value) <= 100 else 0}f}".replace("-", "\N{MINUS SIGN}")


def _p_value(value: float) -> str:
    return "<0.0001" if pd.notna(value) and value < 0.0001 else _number(value, 4 if value and value < 0.01 else 3)
