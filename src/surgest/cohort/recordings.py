"""From a row of the videos table to its recording."""

import json
from pathlib import Path

from surgest.video.probe import VideoInfo
from surgest.video.recording import Part, Recording


def recording_of(parts: str, raw: Path) -> Recording:
    return Recording(tuple(Part(raw / part["path"], VideoInfo(**part["info"])) for part in json.loads(parts)))
