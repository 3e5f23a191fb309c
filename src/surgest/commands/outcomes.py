"""An outcome study of any table of cases and features, with no workspace."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from surgest.cohort.study_table import read_study_table
from surgest.core.errors import InputError
from surgest.core.taxonomy import Taxonomy
from surgest.features.wording import Wording
from surgest.outcomes.cross_validation import obstacle
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.settings import KIND_OF_SETTING, KINDS_THAT_STATE_BETTER, Outcome, OutcomeModelSettings
from surgest.outcomes.study import run_study
from surgest.outcomes.study_data import StudyData
from surgest.reports.association_report import association_report
from surgest.reports.outcome_report import OUTCOME_TABLES, ShownStudy, outcome_report
from surgest.storage.files import read_json, write_json
from surgest.storage.scratch import results_in
from surgest.validation.table_model import save_table_model, table_model_in

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
MENU = {"index.html": "Outcomes", "associations.html": "Associations"}
TABLES = ("associations", "effects", *OUTCOME_TABLES)


def study_outcome(
    table: Path | str,
    outcome: str,
    out: Path | str,
    *,
    better: Literal["higher", "lower"] | None = "higher",
    covariates: Sequence[str] = (),
    ignore: Sequence[str] = (),
    length: str | None = None,
    taxonomy: Taxonomy | None = None,
    protocol: Literal["grouped", "paper"] = "grouped",
    seed: int = 0,
    event: str | None = None,
    horizon: float | None = None,
    levels: Sequence[str] | None = None,
    primary: Sequence[str] = (),
    families: Sequence[str] = (),
    use_covariates: bool = False,
) -> dict[str, Any]:
    """Cross-validate models of one column of a CSV file, write the reports into `out`, and return metrics.json.

    Every other column of numbers is a feature, so name any other outcome in `ignore`. `taxonomy` only gives the
    gestures their display names. With `event`, the outcome is a time; with `levels`, lowest first, it is ordinal.
    For those two, a `better` of None takes higher with a warning. The `primary` features get adjusted effects.
    `families` limits the models to those families of features. The final model goes into `out/model`.
    """
    own = {"protocol": protocol, "feature_families": families, "use_covariates": use_covariates}
    settings, out = OutcomeModelSettings.parse(own, "outcomes"), Path(out)
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1} (got {seed})")
    if use_covariates and not covariates:
        raise InputError("--use-covariates needs --covariate to name at least one column")
    given = {"better": better, "event": event, "horizon": horizon, "levels": levels, "primary": primary}
    described = {name: value for name, value in given.items() if value is not None}
    data, notes = read_study(Path(table), outcome, described, covariates, ignore, length)
    if reason := obstacle(data, settings, seed):
        raise InputError(f"{table}: {data.name} cannot be studied: {reason}")
    if Path(table).resolve().parent == out.resolve() and Path(table).stem in TABLES:
        raise InputError(f"{table}: would be overwritten; choose another folder for --out")
    if (out / "model").exists() and not table_model_in(out) and any((out / "model").glob("*")):
        raise InputError(f"{out / 'model'}: is of no study, and would be overwritten; choose another folder for --out")
    wording = _wording(data.features, taxonomy, notes)

    associations = association_report([(None, data)], wording, seed, menu=MENU)
    study = run_study(data, settings, seed)
    assert associations.metrics
    found = associations.metrics[data.name][None]
    for warning in dict.fromkeys((*notes, *study.metrics["warnings"], *found["warnings"], *found["notes"])):
        logger.warning("%s", warning)
    shown = ShownStudy(data.name, data.outcome, None, *study[:-1])
    models = outcome_report([shown], wording, seed, notes=notes, menu=MENU, here="index.html")
    facts = {"format_version": FORMAT_VERSION, "outcome": data.name, **data.outcome.model_dump()}
    with results_in(out, models.table_files + associations.table_files) as folder:
        models.write_page(folder)
        associations.write_page(folder, "associations")
        save_table_model(folder, data, settings, study)
        write_json(folder / "metrics.json", {**facts, **study.metrics, "associations": found, "notes": notes})
    return read_json(out / "metrics.json")


def read_study(
    path: Path,
    outcome: str,
    settings: Mapping[str, Any],
    covariates: Sequence[str],
    ignore: Sequence[str],
    length: str | None,
) -> tuple[StudyData, list[str]]:
    """The data, and notes on how it was read. `settings` are those of an `Outcome`, and may imply its kind."""
    stated = None
    if implied := next((kind for name, kind in KIND_OF_SETTING.items() if name in settings), None):
        stated = implied, kind_of(Outcome.parse({"kind": implied, **settings}, "outcomes")).cells
    table = read_study_table(path, outcome, covariates, ignore, length, stated, settings.get("event"))
    usual = {"better": "higher"} if table.kind in KINDS_THAT_STATE_BETTER else {}
    described = Outcome.parse({"kind": table.kind, **usual, **settings}, "outcomes")
    if both := [name for name in described.primary if name in table.covariates]:
        raise InputError(f"{both[0]!r} cannot be both a primary feature and a covariate")
    data = StudyData.of(table.values, described, table.cases, table.features, table.covariates, table.length)
    return data, table.notes


def _wording(features: pd.DataFrame, taxonomy: Taxonomy | None, notes: list[str]) -> Wording:
    """A table from `surgest features` is told by its shares of gestures. Any other column is named in a note."""
    shares = features.filter(regex="^freq_")
    labels = [name.removeprefix("freq_") for name in shares]
    if labels and not taxonomy:
        taxonomy = Taxonomy(labels=dict(zip(labels, labels, strict=True)))
    wording = Wording(None if (shares > 1).any(axis=None) else taxonomy)
    if foreign := [name for name in features if wording.phrase(name) == name]:
        notes.append(
            f"These columns are taken as features, though surgest does not make them: {', '.join(foreign[:20])}"
            f"{', ...' if foreign[20:] else ''}. If one is an outcome, name it with --ignore; if clinical, --covariate."
        )
    return wording
