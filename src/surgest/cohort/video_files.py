"""Hashing and probing a cohort's video files, reading each only when it is new or changed."""

from pathlib import Path

from surgest.errors import InputError
from surgest.storage.files import whole_or_not_at_all
from surgest.storage.hashing import hash_file, hash_values
from surgest.storage.schema import Stored
from surgest.video.probe import VideoInfo, probe


class VideoFile(Stored):
    content_hash: str
    info: VideoInfo


class VideoInspector:
    """`code_hash` stands for the probing code: what other code found is not reused."""

    def __init__(self, cache: Path, code_hash: str = "") -> None:
        self._cache = cache
        self._code_hash = code_hash

    def inspect(self, path: Path) -> VideoFile:
        status = path.stat()
        # The change time also catches a replacement whose size and modification time were preserved.
        identity = hash_values(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, self._code_hash)
        entry = self._cache / f"{identity}.json"
        try:
            return VideoFile.read(entry)
        except InputError:
            video = VideoFile(info=probe(path), content_hash=hash_file(path))
        with whole_or_not_at_all(entry) as partial:
            video.write(partial)
        return video
