"""The manuscript's tables and figures, before they are numbered and written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

# The column widths of most journals.
ONE_COLUMN_MM, TWO_COLUMNS_MM = 89, 183


@dataclass(kw_only=True)
class Exhibit:
    # By which the text refers to it.
    key: str
    title: str
    note: str
    # The TRIPOD+AI items for which it is evidence.
    items: Sequence[str]
    data: pd.DataFrame
    # Such as "Table 2".
    label: str = ""

    @property
    def stem(self) -> str:
        return self.label.lower().replace(" ", "_")

    @property
    def caption(self) -> str:
        return f"{self.label}. {self.title}. {self.note}"


@dataclass(kw_only=True)
class Table(Exhibit):
    """Its cells are text. The first `text_columns` say what a row is of, and the rest hold figures."""

    text_columns: int = 1


@dataclass(kw_only=True)
class Plot(Exhibit):
    draw: Callable[[Figure], None]
    width_mm: int
    height_mm: float
