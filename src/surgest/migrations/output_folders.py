"""Migration of output folders that were written before surgest kept a record of their files.

Nobody can tell whether such files were edited. So they are copied into a folder of their own and put on record, and
a new run may then replace them.
"""

import json
import logging
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from surgest.core.limits import MAX_DOCUMENT_BYTES
from surgest.storage.written_files import FILES, record_of, write_record

logger = logging.getLogger(__name__)

EARLIER = "earlier-results"
_PAGE = "index.html", "metrics.json"
_STUDY = "measures.csv", "predictions.csv", "calibration.csv", "decision_curve.csv", "kaplan_meier.csv"
# By record: a JSON file that the command wrote, the keys that tell it from any other, and the files that went with it.
RELEASED = {
    record_of("outcomes"): (
        "metrics.json",
        {"format_version", "outcome", "associations"},
        (
            *(*_PAGE, *_STUDY, "associations.html", "associations.csv", "effects.csv", "repeats.csv"),
            *("training_rows.json", "model/config.json", "model/learner/**/*"),
        ),
    ),
    record_of("validate"): (
        "metrics.json",
        {"format_version", "models", "external"},
        (*_PAGE, *_STUDY, "summary.json", "subgroups.csv", "shift.csv", "recognition.csv", "timelines.csv"),
    ),
    record_of("combine"): ("metrics.json", {"format_version", "models", "cohorts"}, (*_PAGE, "forest.csv")),
    # Without the de-identified video, since an earlier copy may show what a new one blanks.
    "outcome.json": (
        "outcome.json",
        {"format_version", "video", "outcomes"},
        ("outcome.json", "timeline.csv", "phases.csv", "probabilities.csv", "features.csv", "index.html"),
    ),
}


def put_on_record(out: Path, record: str) -> None:
    """Migrate the folder if it holds this command's results with no record. Any other is left as it is."""
    if record not in RELEASED:
        return
    known_file, keys, patterns = RELEASED[record]
    content = _content(out / known_file)
    if not keys <= content.keys() or FILES in content or (record != known_file and (out / record).exists()):
        return
    paths = [path for pattern in patterns for path in out.glob(pattern) if path.is_file() and not path.is_symlink()]
    keep_copies(out, names := [path.relative_to(out).as_posix() for path in paths])
    write_record(out, record, names=names)


def keep_copies(out: Path, names: Sequence[str]) -> None:
    """Copy these files of `out` into a new folder within it, and say so."""
    folders = (out / (f"{EARLIER}-{number}" if number > 1 else EARLIER) for number in count(1))
    folder = next(each for each in folders if not each.exists())
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(out / name, folder / name)
    logger.warning("There is no record of whether the earlier results were edited, so a copy is kept in %s.", folder)


def _content(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes()) if path.stat().st_size <= MAX_DOCUMENT_BYTES else None
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}
