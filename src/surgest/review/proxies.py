"""A case's video as one file, for the first release's routes: its own, or a proxy made in the background."""

import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from surgest.core.timeline import Span, window_without
from surgest.review.cases import Case
from surgest.storage.hashing import hash_values
from surgest.video.deidentification.files import write_copy
from surgest.video.segments import plays_as_it_is

# A proxy shows a case's window and so much around it. The rest is black, with two pictures a second.
MARGIN_S = 30
BLANK_STEP = 15


@dataclass
class _Video:
    path: Path | None = None
    share_done: float = 0.0
    problem: str | None = None


class Proxies:
    def __init__(self, root: Path, proxies: Path) -> None:
        self._root, self._proxies = root, proxies
        self._videos: dict[tuple[object, ...], _Video] = {}
        self._making = threading.Semaphore(2)

    def status(self, case: Case, proxy: bool) -> dict[str, Any]:
        """`proxy` asks for one even of a video that browsers usually play."""
        key, video = (case.case_id, case.footage_hashes, case.shown_as, case.window, proxy), _Video()
        if (known := self._videos.setdefault(key, video)) is video:
            threading.Thread(target=self._prepare, args=(case, proxy, video), daemon=True).start()
        # The next look tries again.
        elif known.problem or (known.path and not known.path.exists()):
            self._videos.pop(key, None)
        return {
            "ready": bool(known.path and known.path.exists()),
            "share_done": known.share_done,
            "problem": known.problem,
        }

    def file(self, case: Case, proxy: bool) -> Path | None:
        return self._videos.get((case.case_id, case.footage_hashes, case.shown_as, case.window, proxy), _Video()).path

    def _prepare(self, case: Case, proxy: bool, video: _Video) -> None:
        try:
            assert case.recording, "this case has no video"
            recording = case.recording()
            path = recording.parts[0].path.resolve()
            if proxy or not path.is_relative_to(self._root) or not plays_as_it_is(recording):
                around = [Span(start_s - MARGIN_S, end_s + MARGIN_S) for start_s, end_s in case.window]
                blanks = window_without((Span(0, recording.duration_s),), around)
                shown = (
                    *blanks,
                    [part.info.model_dump() for part in recording.parts],
                    recording.crop and recording.crop.model_dump(),
                )
                if not (path := self._proxies / f"{hash_values(shown)}.mp4").resolve().is_relative_to(self._root):
                    raise OSError(f"{self._proxies} leads out of the folder")
                if not path.exists():
                    with self._making:
                        write_copy(recording, path, blanks, partial(setattr, video, "share_done"), BLANK_STEP)
            video.path = path
        # Whatever it is, the page must not wait for ever.
        except Exception as error:
            video.problem = str(error)
