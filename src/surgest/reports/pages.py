"""Rendering a page from its template. Every value is escaped."""

from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from surgest.reports.figures import clock


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("surgest.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "clock": clock}
    return environment.get_template(template).render(values)


def _number(value: float | None, decimals: int = 2) -> str:
    return "\N{EN DASH}" if pd.isna(value) else f"{value:.{decimals}f}".replace("-", "\N{MINUS SIGN}")
