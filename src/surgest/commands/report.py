"""A copy of a workspace's reports to hand on, under pseudonyms if asked."""

from pathlib import Path

import pandas as pd

from surgest.commands.current_results import check_audits, check_current
from surgest.core.errors import InputError
from surgest.disclosure.identifiers import names_people
from surgest.experiments.audit_stamp import AUDITS
from surgest.rendering.deidentified import deidentified_csv, deidentified_page
from surgest.rendering.pages import SITE
from surgest.rendering.unmarked_names import UnmarkedNames, names_sites
from surgest.storage.pseudonyms import Kind, Pseudonyms
from surgest.storage.scratch import check_empty, results_in
from surgest.storage.written_files import record_of
from surgest.workspace.lock import only_run
from surgest.workspace.paths import Workspace

RECORD = record_of("report")
FILES = (
    "cards/*.html",
    *(f"{Path(page).stem}{end}" for page in (*SITE, "compare", "phases") for end in (".html", "/*.csv")),
)


def export_reports(
    out: Path | str, *, workspace: Path | str = ".", deidentify: bool = False, key: Path | str | None = None
) -> Path:
    """Copy the pages and their tables into a folder of their own, and return its first page.

    Stale results are refused. `deidentify` replaces the names of cases, surgeons and sites by pseudonyms under the
    `key` file.
    """
    own, out = Workspace(workspace), Path(out)
    if key and not deidentify:
        raise InputError("--key is for --deidentify, which is not given")
    check_empty(out, RECORD)
    with only_run(own, "report"):
        check_current(own)
        check_audits(own, [name for name in AUDITS if own.metrics(name).exists() or (own.reports / name).exists()])
        pseudonyms = Pseudonyms(key, out) if deidentify else None
        names = _unmarked_names(own, pseudonyms) if pseudonyms else UnmarkedNames()
        with results_in(out, record=RECORD) as scratch:
            for path in (path for pattern in FILES for path in own.reports.glob(pattern)):
                text = path.read_text(encoding="utf-8")
                if pseudonyms:
                    text = (deidentified_page if path.suffix == ".html" else deidentified_csv)(text, pseudonyms, names)
                (copy := Path(scratch, path.relative_to(own.reports))).parent.mkdir(exist_ok=True)
                copy.write_text(text, encoding="utf-8")
    return out / "index.html"


def _unmarked_names(workspace: Workspace, pseudonyms: Pseudonyms) -> UnmarkedNames:
    cases = pd.read_parquet(workspace.cases).set_index("case_id")
    naming: dict[str, tuple[Kind, pd.Series]] = {}
    for path in (workspace.covariates, workspace.attributes):
        for column, values in pd.read_parquet(path).items():
            if names_sites(values, cases["site"]):
                naming[column] = "site", values
            elif names_people(column, values, cases):
                naming[column] = "surgeon", values
    return UnmarkedNames.of(cases, naming, pseudonyms)
