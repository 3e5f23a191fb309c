"""A copy of a workspace's reports to hand on, under pseudonyms if asked."""

import logging
import re
from pathlib import Path

import pandas as pd

from surgest.core.errors import InputError
from surgest.core.names import listed
from surgest.reports.deidentified import deidentified_csv, deidentified_page, readable_text
from surgest.reports.pages import SITE
from surgest.storage.pseudonyms import Pseudonyms
from surgest.storage.scratch import check_empty, results_in
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)


def export_reports(
    out: Path | str, *, workspace: Path | str = ".", deidentify: bool = False, key: Path | str | None = None
) -> Path:
    """Copy the pages and their tables into a new folder, and return its first page.

    `deidentify` replaces the names of cases, surgeons and sites by pseudonyms under the `key` file.
    """
    own, out = Workspace(workspace), Path(out)
    if not own.report.is_file():
        raise InputError(f"{own.root.absolute()}: has no reports; run `dvc repro` in a workspace first")
    check_empty(out)
    if key and not deidentify:
        raise InputError("--key is for --deidentify, which is not given")
    pseudonyms = Pseudonyms(key, out) if deidentify else None
    patterns = [
        "cards/*.html",
        *(f"{Path(page).stem}{end}" for page in (*SITE, "compare", "phases") for end in (".html", "/*.csv")),
    ]
    with results_in(out) as scratch:
        for path in (path for pattern in patterns for path in own.reports.glob(pattern)):
            text = path.read_text(encoding="utf-8")
            if pseudonyms:
                text = (deidentified_page if path.suffix == ".html" else deidentified_csv)(text, pseudonyms)
            (copy := Path(scratch, path.relative_to(own.reports))).parent.mkdir(exist_ok=True)
            copy.write_text(text, encoding="utf-8")
        if pseudonyms:
            _warn_of_names(scratch, pd.read_parquet(own.cases))
    return out / "index.html"


def _warn_of_names(folder: Path, cases: pd.DataFrame) -> None:
    """A name can also stand where surgest does not know it for one: in a label, or among an attribute's groups."""
    names = {
        name for name in cases[["case_id", "site", "surgeon"]].to_numpy().ravel() if re.search(r"[^\W\d]{3}", name)
    }
    pattern = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, names))})(?![\w-])")
    for path in sorted(folder.rglob("*.*")) if names else ():
        text = path.read_text(encoding="utf-8")
        if found := sorted(set(pattern.findall(readable_text(text) if path.suffix == ".html" else text))):
            logger.warning(
                "%s still has these words, which are also names: %s.", path.relative_to(folder), listed(found)
            )
