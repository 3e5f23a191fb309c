"""Which stage is running, and roughly how long the rest will take."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from surgest.recognition.registry import RECOGNISERS
from surgest.storage.files import read_json, write_json
from surgest.workspace.params import read_yaml
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)

COMMAND = "surgest stage "
# On two cores, for the simulated cohort. Until a workspace has run, they are scaled by its stages so far.
TYPICAL_S = {
    **{"cohort": 8, "encode": 12, "train frame_model": 22, "train segmenter": 32, "live": 32, "outcome_model": 34},
    **{"predict frame_model": 4, "predict segmenter": 4, "associations": 6, "style": 11, "registry": 9},
}
# For any other stage.
USUAL_S = 1.7


class Progress:
    """A log of the stages as they start. Each lasts until the next, since DVC's own work is part of the wait."""

    def __init__(self, workspace: Workspace, clock: Callable[[], float] = time.monotonic) -> None:
        self._file, self._clock = workspace.cache / "stage_seconds.json", clock
        self._stages = described_stages(workspace.root / "dvc.yaml")
        self._earlier_s: dict[str, float] = {}
        with suppress(OSError, ValueError):
            self._earlier_s = read_json(self._file)
        self._taken_s: dict[str, float] = {}
        self._running: tuple[str, float] | None = None

    def start(self, stage: str) -> None:
        if stage not in self._stages:
            return
        self._end_stage()
        self._running, place = (stage, self._clock()), list(self._stages).index(stage)
        left_s = sum(map(self._expected_s, list(self._stages)[place:]))
        # DVC decides only when it gets to a stage whether to skip it.
        logger.info(
            "Stage %d of %d. %s %s %s left.",
            place + 1,
            len(self._stages),
            self._stages[stage],
            "Up to about" if self._earlier_s else "About",
            _duration(left_s),
        )

    def finish(self) -> None:
        self._end_stage()
        if self._taken_s:
            write_json(self._file, self._earlier_s | self._taken_s)

    def _end_stage(self) -> None:
        if self._running:
            stage, began_s = self._running
            self._taken_s[stage] = self._clock() - began_s

    def _expected_s(self, stage: str) -> float:
        if stage in self._earlier_s:
            return self._earlier_s[stage]
        if stage not in TYPICAL_S:
            return USUAL_S
        # A typical minute is counted in, so that the first short stages do not swing the estimate.
        done = self._taken_s.keys() & TYPICAL_S
        taken_s, typical_s = (60 + sum(seconds[each] for each in done) for seconds in (self._taken_s, TYPICAL_S))
        return TYPICAL_S[stage] * taken_s / typical_s


def described_stages(pipeline: Path) -> dict[str, str]:
    """Return the description of each of surgest's stages in a dvc.yaml, by the arguments of its command."""
    stages = {}
    for name, entry in read_yaml(pipeline).get("stages", {}).items():
        stage = entry.get("do", entry)
        if str(stage.get("cmd")).startswith(COMMAND):
            for key in RECOGNISERS if "do" in entry else [""]:
                stages[stage["cmd"].removeprefix(COMMAND).replace("${key}", key)] = stage.get("desc", f"{name}.")
    return stages


def _duration(seconds: float) -> str:
    if seconds < 55:
        return f"{10 * math.ceil(seconds / 10)} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 120 else f"{seconds / 3600:.0f} hours"
