"""From a row of the videos table to its recording."""

import json
from pathlib import Path

from surgest.annotations.source import VideoClock
from surgest.video.crop import Crop
from surgest.video.probe import VideoInfo
from surgest.video.recording import Part, Recording


def footage_of(parts: str) -> list[str]:
    """Return the hash of each part's coded pictures, from a `parts` cell of the videos table."""
    return [part["info"]["footage_hash"] for part in json.loads(parts)]


def recording_of(parts: str, raw: Path) -> Recording:
    """Return the recording that a `parts` cell of the videos table describes."""
    listed = json.loads(parts)
    crop = Crop(**listed[0]["crop"]) if listed[0]["crop"] else None
    return Recording.of([Part(raw / part["path"], VideoInfo(**part["info"])) for part in listed], crop)


def clock_of(recording: Recording) -> VideoClock:
    names, lengths_s = zip(*((part.path.name, part.info.duration_s) for part in recording.parts), strict=True)
    return VideoClock(names, lengths_s, recording.picture_times, recording.leads_s)
