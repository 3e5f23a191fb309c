"""What every report is made of, and where a workspace keeps it."""

import logging
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.storage.files import write_json, write_text
from surgest.storage.user_files.sheets import to_csv
from surgest.workspace.paths import mark_folder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    page: str
    # By file stem.
    tables: Mapping[str, pd.DataFrame]
    # Git tracks these, so they name no case or surgeon.
    metrics: Mapping[str, Any] | None = None

    def write(self, reports: Path, name: str) -> None:
        """As NAME.html, NAME/*.csv and metrics/NAME.json."""
        shutil.rmtree(reports / name, ignore_errors=True)
        mark_folder(reports / name)
        self._write_tables(reports / name)
        write_text(reports / f"{name}.html", self.page)
        if self.metrics is not None:
            write_json(reports / f"metrics/{name}.json", self.metrics)
            if reason := self.metrics.get("skipped"):
                logger.info("The report on %s is empty: %s.", name, reason)

    def write_page(self, folder: Path, name: str = "index") -> None:
        """With its tables beside it."""
        self._write_tables(folder)
        write_text(folder / f"{name}.html", self.page)

    def _write_tables(self, folder: Path) -> None:
        for stem, table in self.tables.items():
            if len(table.columns):
                write_text(folder / f"{stem}.csv", to_csv(table))


def stacked(tables: Iterable[tuple[Mapping[str, Any], pd.DataFrame]]) -> pd.DataFrame:
    """Several tables as one, each after the columns that say which it is."""
    parts = [table.assign(**keys)[[*keys, *table.columns]] for keys, table in tables]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def flat(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Figures with intervals as one row: each, then its `_low` and `_high`."""
    return {
        name + suffix: value
        for name, interval in figures.get("interval", {}).items()
        for suffix, value in (("", figures[name]), ("_low", interval["low"]), ("_high", interval["high"]))
    }
