"""Rendering a page from its template. Every value is escaped."""

from functools import cache
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from surgest.reports.figures import clock


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("surgest.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "p_value": _p_value, "clock": clock}
    environment.tests["known"] = pd.notna
    return environment


def _number(value: float | None, decimals: int = 2) -> str:
    if value is None or pd.isna(value):
        return "\N{EN DASH}"
    return f"{value:z.{decimals if abs(value) <= 100 else 0}f}".replace("-", "\N{MINUS SIGN}")


def _p_value(value: float) -> str:
    return "<0.0001" if pd.notna(value) and value < 0.0001 else _number(value, 4 if value and value < 0.01 else 3)
