"""Checking the phase annotations that the case table names, which are of the whole operation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from surgest.cohort.case_annotations import AnnotationChecker, Annotations
from surgest.cohort.corrected import apply_corrections
from surgest.cohort.corrections import PHASES_FOLDER
from surgest.core.taxonomy import Taxonomy

COLUMNS = ("phases", "phases_track")


def check_phases(
    cases: pd.DataFrame,
    reader: AnnotationChecker,
    taxonomy: Taxonomy | None,
    footage: Mapping[str, Sequence[str]],
    lengths_s: Mapping[str, float],
    corrections: Path | None,
) -> tuple[Annotations, Annotations]:
    """As the files have them, and with their corrections."""
    if not taxonomy:
        return Annotations(), Annotations()
    # A site's format, tracks and aliases are those of its gestures' files.
    sites = {
        name: site.model_copy(update={"format": None, "track": (), "aliases": {}})
        for name, site in reader.sites.items()
    }
    found = replace(reader, taxonomy=taxonomy, sites=sites).check(cases.assign(window=""), COLUMNS)
    if not corrections or found.faults:
        return found, found
    whole = dict.fromkeys(cases["case_id"], "")
    return found, apply_corrections(corrections / PHASES_FOLDER, found, whole, footage, lengths_s, taxonomy)
