"""A validation's figures for each site, and for each group of an attribute."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from surgest.outcomes.dataset.groups import groups_of

# As in the fairness audit.
MIN_CASES = 10


def by_subgroup(
    cases: pd.DataFrame, attributes: pd.DataFrame, figures_of: Callable[[pd.DataFrame], dict[str, Any]]
) -> dict[str, dict[str, Any]]:
    """By attribute and group. A small group has only its count, and an attribute with one group is left out."""
    found = {}
    for name, column in ({"site": cases["site"]} | dict(attributes.reindex(cases.index).items())).items():
        if (groups := groups_of(column)).nunique() > 1:
            found[name] = {
                group: {"cases": len(own), **(figures_of(own) if len(own) >= MIN_CASES else {})}
                for group, own in cases.groupby(groups)
            }
    return found
