"""How the page plays a case: from its own file if a browser can, and else from pieces that are made as it plays."""

import threading
from pathlib import Path
from typing import Any, NamedTuple

from surgest.core.errors import InputError
from surgest.review.cases import Case
from surgest.video.recording import Recording
from surgest.video.segments import SEGMENT_S, Segments, plays_as_it_is, shown_rate_hz

# Each holds a decoder open. There is room for a team.
MAX_OPEN = 16


class _Opened(NamedTuple):
    recording: Recording
    # Only a file inside the folder under review is ever served.
    file: Path | None
    segments: Segments


class Playback:
    def __init__(self, root: Path) -> None:
        self._root, self._changing = root, threading.Lock()
        self._opened: dict[tuple[object, ...], _Opened] = {}

    def describe(self, case: Case, may_have_file: bool) -> dict[str, Any]:
        """Return how a case's video is played. It is opened afresh, which checks that it is still the case's."""
        recording, file, _ = self._open(case, afresh=True)
        return {
            "as_it_is": bool(file) and may_have_file,
            "duration_s": recording.duration_s,
            "file_rate_hz": recording.parts[0].info.mean_fps,
            "segment_rate_hz": shown_rate_hz(recording),
            "segment_s": SEGMENT_S,
        }

    def file(self, case: Case) -> Path:
        if not (file := self._open(case).file):
            raise InputError("this video is played in pieces")
        return file

    def segments(self, case: Case) -> Segments:
        return self._open(case).segments

    def _open(self, case: Case, afresh: bool = False) -> _Opened:
        key = case.case_id, case.rater, case.footage_hashes, case.shown_as
        if not afresh and (known := self._opened.get(key)):
            return known
        if not case.recording:
            raise InputError("this case has no video")
        path = (recording := case.recording()).parts[0].path.resolve()
        is_served = path.is_relative_to(self._root) and plays_as_it_is(recording)
        opened = _Opened(recording, path if is_served else None, Segments(recording))
        with self._changing:
            others = [each for each in self._opened.items() if each[0] != key]
            self._opened = dict([*others, (key, opened)][-MAX_OPEN:])
        return opened
