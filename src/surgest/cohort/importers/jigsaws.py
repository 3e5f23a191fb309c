"""Importing JIGSAWS (Gao et al., 2014) from its publisher's layout."""

import re
from pathlib import Path
from typing import Any

from surgest.annotations.reading import read_timeline
from surgest.annotations.source import ReadingSettings
from surgest.cohort.importers.jigsaws_kinematics import write_kinematics
from surgest.cohort.importers.writing import FoundCase, write_cases
from surgest.core.errors import InputError
from surgest.core.names import folded, suggest
from surgest.core.taxonomy import Taxonomy
from surgest.storage.text import read_text

TRIAL = re.compile(r"(?P<task>[^.].*)_(?P<surgeon>[A-Z])(?P<trial>\d{3})")
TRANSCRIPTION = ReadingSettings(format="jigsaws")
LEFT_CAMERA = "_capture1"
PROFILES: dict[str, dict[str, Any]] = {
    "video": {},
    "kinematics": {"sensors": {}, "segmenter.profile": "sensors"},
    "both": {"sensors": {}, "segmenter.profile": "video_and_sensors"},
}
EXPERIENCE = {"N": "novice", "I": "intermediate", "E": "expert"}


def write_jigsaws_cohort(
    raw: Path, source: Path, task: str | None, in_place: bool, inputs: str = "video"
) -> dict[str, Any]:
    """Fill `raw` from one task, or from all that `source` holds, and return the params that go with it."""
    if inputs not in PROFILES:
        raise InputError(f"no inputs {inputs!r}; {suggest(inputs, PROFILES)}")
    folders = _task_folders(source, task)
    trials = [trial for folder in folders for trial in _trials(folder)]
    if not trials:
        raise InputError(f"{source}: holds no JIGSAWS trial, such as transcriptions/Suturing_B001.txt")
    if inputs != "video":
        cells = write_kinematics(raw, folders, [trial.row["case_id"] for trial in trials])
        trials = [
            FoundCase(row | {"sensors": cells.get(row["case_id"], "")}, timeline, videos if inputs == "both" else ())
            for row, timeline, videos, _ in trials
        ]
    write_cases(raw, trials, in_place)
    used = {gesture.label for trial in trials for gesture in trial.timeline or ()}
    labels = {label: name for label, name in Taxonomy.named("jigsaws").labels.items() if label in used or not used}
    return {
        "taxonomy": {"labels": labels},
        "outcomes": {"skill_score": {"kind": "continuous", "better": "higher"}},
        "attributes": ["experience"],
        "split.by": "surgeon",
        "split.folds": "each",
        "split.style_by": "trial",
        "skill": "skill_score",
        "style.compare": ["none", "id_text", "id_skill_text"],
        "style.paper_tables": True,
    } | PROFILES[inputs]


def _task_folders(source: Path, task: str | None) -> list[Path]:
    folders = {
        meta.stem.removeprefix("meta_file_"): meta.parent
        for depth in ("", "*/", "*/*/")
        for meta in sorted(source.glob(f"{depth}meta_file_*.txt"))
    }
    if not folders:
        raise InputError(f"{source}: no JIGSAWS task here; expected a file such as Suturing/meta_file_Suturing.txt")
    if task is None:
        return list(folders.values())
    chosen = [folder for name, folder in folders.items() if folded(name) == folded(task).replace(" ", "_")]
    if not chosen:
        raise InputError(f"{source}: no task {task!r}; {suggest(task, folders)}")
    return chosen


def _trials(folder: Path) -> list[FoundCase]:
    ratings = _read_ratings(min(folder.glob("meta_file_*.txt")))
    # In reverse, so that an official AVI file wins over a copy in another format.
    videos = {
        path.stem.removesuffix(LEFT_CAMERA): path for path in sorted(folder.glob(f"video/*{LEFT_CAMERA}.*"))[::-1]
    }
    transcriptions = {path.stem: path for path in folder.glob("transcriptions/*.txt")}
    trials = []
    for name in sorted(videos | transcriptions):
        if parts := TRIAL.fullmatch(name):
            experience, score = ratings.get(name, ("", ""))
            case = {"case_id": name, "site": "JIGSAWS", "surgeon": parts["surgeon"]}
            case |= {"task": parts["task"], "trial": parts["trial"], "experience": experience, "skill_score": score}
            timeline = read_timeline(transcriptions[name], TRANSCRIPTION) if name in transcriptions else None
            trials.append(FoundCase(case, timeline, [videos[name]] if name in videos else []))
    return trials


def _read_ratings(path: Path) -> dict[str, tuple[str, str]]:
    ratings = {}
    for row, line in enumerate(read_text(path).splitlines(), start=1):
        match line.split():
            case []:
                continue
            case [name, level, score, *_] if level in EXPERIENCE and score.isdecimal():
                ratings[name] = (EXPERIENCE[level], score)
            case _:
                raise InputError(f"{path}, row {row}: expected a trial, N, I or E, and a skill score (got {line!r})")
    return ratings
