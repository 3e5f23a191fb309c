"""Migration of output folders that were written before surgest kept a record of their files.

Nobody can tell whether such files were edited. So they are copied into a folder of their own and put on record, and
a new run may then replace them.
"""

import json
import logging
import shutil
from itertools import count
from pathlib import Path
from typing import Any

logger = logging.getLogger(__name__)

EARLIER = "earlier-results"
_PAGE = "index.html", "metrics.json"
_STUDY = "measures.csv", "predictions.csv", "calibration.csv", "decision_curve.csv", "kaplan_meier.csv"
# By record: a JSON file that the command wrote, the keys that tell it from any other, and the files that went with it.
UNRECORDED = {
    ".surgest-outcomes.json": (
        "metrics.json",
        {"format_version", "outcome", "associations"},
        (
            *(*_PAGE, *_STUDY, "associations.html", "associations.csv", "effects.csv", "repeats.csv"),
            *("training_rows.json", "model/config.json", "model/learner/**/*"),
        ),
    ),
    ".surgest-validate.json": (
        "metrics.json",
        {"format_version", "models", "external"},
        (*_PAGE, *_STUDY, "summary.json", "subgroups.csv", "shift.csv", "recognition.csv", "timelines.csv"),
    ),
    ".surgest-combine.json": ("metrics.json", {"format_version", "models", "cohorts"}, (*_PAGE, "forest.csv")),
    # Without the de-identified video, since an earlier copy may show what a new one blanks.
    "outcome.json": (
        "outcome.json",
        {"format_version", "video", "outcomes"},
        ("outcome.json", "timeline.csv", "phases.csv", "probabilities.csv", "features.csv", "index.html"),
    ),
}


def keep_unrecorded_results(out: Path, record: str, max_bytes: int) -> list[str]:
    """Copy a command's results that have no record into a new folder within `out`, and return their names."""
    if record not in UNRECORDED:
        return []
    known_file, keys, patterns = UNRECORDED[record]
    content = _content(out / known_file, max_bytes)
    if not keys <= content.keys() or "files" in content or (record != known_file and (out / record).exists()):
        return []
    paths = [path for pattern in patterns for path in out.glob(pattern) if path.is_file() and not path.is_symlink()]
    folders = (out / (f"{EARLIER}-{number}" if number > 1 else EARLIER) for number in count(1))
    folder, names = next(each for each in folders if not each.exists()), [path.relative_to(out) for path in paths]
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(out / name, folder / name)
    logger.warning("There is no record of whether the earlier results were edited, so a copy is kept in %s.", folder)
    return [name.as_posix() for name in names]


def recording_hash(record: dict[str, Any]) -> str | None:
    """Return the hash of the recording that an outcome.json is of. Earlier ones have only that of its footage."""
    return record.get("source_hash") or (record.get("video") or {}).get("footage_hash")


def _content(path: Path, max_bytes: int) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes()) if path.stat().st_size <= max_bytes else None
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}
