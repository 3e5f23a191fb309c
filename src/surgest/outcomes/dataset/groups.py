"""The groups of an attribute."""

import numpy as np
import pandas as pd

from surgest.stats.ranks import even_cut

MAX_NUMBERS_AS_GROUPS = 5


def groups_of(attribute: pd.Series) -> pd.Series:
    """Return each known case's group. A number with many values, such as age, is cut in the middle."""
    known = attribute.dropna()
    if not pd.api.types.is_numeric_dtype(known):
        return known
    if known.nunique() <= MAX_NUMBERS_AS_GROUPS:
        return known.map("{:g}".format).astype("str")
    cut = even_cut(known.to_numpy())
    return pd.Series(np.where(known > cut, f"over {cut:g}", f"up to {cut:g}"), known.index)
