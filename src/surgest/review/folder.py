"""The folder under review, whose cases are read again when a run has changed them."""

import logging
import threading
from pathlib import Path

import pandas as pd

from surgest.core.errors import InputError
from surgest.review.analysed_cases import analysed_cases, result_files
from surgest.review.cases import Case
from surgest.review.workspace_cases import workspace_cases
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)


class ReviewedFolder:
    def __init__(self, root: Path) -> None:
        self.root, self.is_workspace = root.resolve(), (root / "params.yaml").is_file()
        self.proxies = (Workspace(self.root).cache if self.is_workspace else self.root / ".cache") / "proxies"
        self._reading = threading.Lock()
        self._stamp, self._cases = self._changed_at(), self._read()
        if not self._cases:
            raise InputError(f"{root}: is neither a workspace nor a folder that `surgest analyze` wrote")

    @property
    def cases(self) -> dict[str, Case]:
        # A withdrawal deletes this table, and its patient must not stay on view.
        if self.is_workspace and not Workspace(self.root).cases.exists():
            raise InputError(
                "The workspace's results are being made anew. Try again when `dvc repro` has read the cohort."
            )
        with self._reading:
            if (stamp := self._changed_at()) != self._stamp:
                try:
                    self._stamp, self._cases = stamp, self._read()
                # A stage that is at work has emptied its outputs, and changes the stamp again when it ends.
                except (ValueError, OSError, KeyError) as error:
                    self._stamp = stamp
                    logger.info("Showing the earlier results: %s", error)
                    if self.is_workspace:
                        listed = pd.read_parquet(Workspace(self.root).cases)["case_id"]
                        self._cases = {each: self._cases[each] for each in listed if each in self._cases}
            return self._cases

    def _read(self) -> dict[str, Case]:
        return workspace_cases(Workspace(self.root)) if self.is_workspace else analysed_cases(self.root)

    def _changed_at(self) -> list[int]:
        marks = self.root.glob("dvc.lock") if self.is_workspace else result_files(self.root)
        return [path.stat().st_mtime_ns for path in marks]
