"""Pooling the validations of one model at several hospitals."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from surgest.storage.files import read_json, write_json
from surgest.storage.scratch import prepare_out, results_in
from surgest.storage.written_files import record_of
from surgest.validation.summary_files import summary_files

logger = logging.getLogger(__name__)

RECORD = record_of("combine")


def combine_validations(validations: Sequence[Path | str], out: Path | str) -> dict[str, Any]:
    """Pool summaries of `validate_model` by random effects, write the page into `out`, and return its metrics.json.

    Each of `validations` is a summary.json or a folder that holds one. Its cohort is named after that folder, or after
    the file if that was renamed.
    """
    out = Path(out)
    files = summary_files([Path(each) for each in validations])
    # These come late, so that a bad file is refused before the seconds that these take.
    from surgest.analyses.validation.combined import combined_page
    from surgest.validation.combined import combine
    from surgest.validation.summary import Summary

    result = combine({name: Summary.parse(content, path) for name, (path, content) in files.items()})
    for note in result.notes:
        logger.warning("%s", note)
    page = combined_page(result)
    prepare_out(out, RECORD)
    with results_in(out, record=RECORD) as folder:
        page.write(folder)
        write_json(folder / "metrics.json", result.model_dump())
    return read_json(out / "metrics.json")
