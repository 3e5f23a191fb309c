"""Which stage is running, and roughly how long the rest will take."""

import logging
import math
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from time import monotonic

from surgest.recognition.registry import RECOGNISERS
from surgest.storage.files import read_json, write_json
from surgest.workspace.params import read_yaml
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)

COMMAND = "surgest stage "
# On two cores, for the simulated cohort. They stand in where nothing better is known.
TYPICAL_S = {
    **{"cohort": 8, "encode": 12, "train frame_model": 22, "train segmenter": 32, "live": 32, "outcome_model": 34},
    **{"predict frame_model": 4, "predict segmenter": 4, "associations": 6, "style": 11, "registry": 9},
}
# For any other stage.
USUAL_S = 1.7

# Gives the seconds of the stages whose time follows the cohort, or None if it cannot tell.
Forecast = Callable[[], Mapping[str, float] | None]


class Progress:
    """A log of the stages as they start. Each lasts until the next, since DVC's own work is part of the wait.

    `forecast` is called when the first of the `heavy` stages starts. Without it, no time is given while one lies ahead.
    """

    def __init__(
        self, workspace: Workspace, heavy: Collection[str], forecast: Forecast, clock: Callable[[], float] = monotonic
    ) -> None:
        self._file, self._clock = workspace.cache / "stage_seconds.json", clock
        self._stages = described_stages(workspace.root / "dvc.yaml")
        self._heavy, self._forecast = set(heavy), cache(forecast)
        self._forecast_s: Mapping[str, float] | None = None
        self._earlier_s: dict[str, float] = {}
        with suppress(OSError, ValueError):
            self._earlier_s = read_json(self._file)
        self._taken_s: dict[str, float] = {}
        self._running: tuple[str, float] | None = None

    def start(self, stage: str) -> None:
        if stage not in self._stages:
            return
        self._end_stage()
        if stage in self._heavy:
            self._forecast_s = self._forecast()
        self._running, place = (stage, self._clock()), list(self._stages).index(stage)
        ahead, left = list(self._stages)[place:], ""
        if self._forecast_s is not None or self._heavy.isdisjoint(ahead):
            # DVC decides only when it gets to a stage whether to skip it.
            about = "Up to about" if self._earlier_s else "About"
            left = f" {about} {_duration(self._pace() * sum(map(self._expected_s, ahead)))} left."
        logger.info("Stage %d of %d. %s%s", place + 1, len(self._stages), self._stages[stage], left)

    def finish(self) -> None:
        self._end_stage()
        if self._taken_s:
            write_json(self._file, self._earlier_s | self._taken_s)

    def _end_stage(self) -> None:
        if self._running:
            stage, began_s = self._running
            self._taken_s[stage] = self._clock() - began_s

    def _expected_s(self, stage: str) -> float:
        if self._forecast_s and stage in self._forecast_s:
            return USUAL_S + self._forecast_s[stage]
        return self._earlier_s.get(stage, TYPICAL_S.get(stage, USUAL_S))

    def _pace(self) -> float:
        """Return how many times longer than expected this run's stages have taken."""
        # A minute as expected is counted in, so that the first short stages do not swing the estimate.
        pace = (60 + sum(self._taken_s.values())) / (60 + sum(map(self._expected_s, self._taken_s)))
        # A stage that found its models up to date says nothing of the machine.
        return max(pace, 0.5)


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
