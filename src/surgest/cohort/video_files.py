"""Hashing and probing a cohort's video files, reading each only when it is new or changed."""

from pathlib import Path

import numpy as np

from surgest.storage.checksums import read_checksummed, write_checksummed
from surgest.storage.hashing import hash_file, hash_values
from surgest.storage.schema import Stored
from surgest.video.probe import VideoInfo, probe
from surgest.video.recording import Recording


class VideoFile(Stored):
    content_hash: str
    info: VideoInfo


class VideoInspector:
    """`code_hash` stands for the probing code: what other code found is not reused."""

    def __init__(self, cache: Path, code_hash: str = "") -> None:
        self._cache = cache
        self._code_hash = code_hash

    def inspect(self, path: Path, allow_cut_short: bool = False) -> VideoFile:
        status = path.stat()
        # The change time also catches a replacement whose size and modification time were preserved.
        identity = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        entry = self._cache / hash_values(identity, allow_cut_short, self._code_hash)
        if (content := read_checksummed(entry)) is None:
            video = VideoFile(info=probe(path, allow_cut_short), content_hash=hash_file(path))
            write_checksummed(entry, content := video.model_dump_json().encode())
        return VideoFile.model_validate_json(content)

    def picture_times(self, recording: Recording, content_hash: str) -> np.ndarray:
        entry = self._cache / hash_values(content_hash, recording.duration_s, self._code_hash)
        if (content := read_checksummed(entry)) is None:
            write_checksummed(entry, content := recording.picture_times().tobytes())
        return np.frombuffer(content)
