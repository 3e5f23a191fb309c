"""A recording's sampled pictures, stored so that any clip can be read at once and no video is decoded again."""

import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow as pa

from surgest.core.errors import InputError
from surgest.encoders.encoding import Encoding
from surgest.storage.files import atomic_write

# JPEG takes a tenth of the room of raw pixels, which at the paper's size would be 13 GB an hour.
JPEG_QUALITY = 95
SCHEMA = pa.schema({"sample": pa.int64(), "jpeg": pa.large_binary(), "checksum": pa.uint32()})


class Pictures:
    """At ascending `samples` (n,) of the time grid. The file is mapped, so memory does not follow its size."""

    SUFFIX = ".arrow"

    def __init__(self, path: Path) -> None:
        with pa.memory_map(str(path)) as file:
            table = pa.ipc.open_file(file).read_all()
        table.validate(full=True)
        self._path, self._jpegs = path.absolute(), table["jpeg"]
        self.samples: np.ndarray = table["sample"].to_numpy()
        self.checksums: np.ndarray = table["checksum"].to_numpy()

    def __reduce__(self) -> tuple[Any, ...]:
        return Pictures, (self._path,)

    @classmethod
    def read(cls, path: Path) -> "Pictures":
        return cls(path)

    def write(self, path: Path) -> None:
        with atomic_write(path) as partial:
            shutil.copyfile(self._path, partial)

    def is_whole(self) -> bool:
        return all(map(self._jpeg, range(len(self.samples))))

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Bytes (*rows.shape, height, width, 3). Safe to call from several threads."""
        pictures = []
        for row in rows.ravel().tolist():
            if (jpeg := self._jpeg(row)) is None:
                raise InputError(f"{self._path}: is damaged; run `dvc repro --force --single-item encode`")
            pictures.append(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))
        stacked = np.stack(pictures)  # type: ignore[arg-type]
        return stacked.reshape(*rows.shape, *stacked.shape[1:])

    def _jpeg(self, row: int) -> pa.Buffer | None:
        jpeg = self._jpegs[row].as_buffer()
        return jpeg if zlib.crc32(jpeg) == self.checksums[row] else None


Encoded = Encoding | Pictures


@contextmanager
def picture_writer(path: Path) -> Iterator[Callable[[np.ndarray, np.ndarray], None]]:
    """Yields a function that takes samples (n,) and their pictures (n, height, width, 3)."""

    def append(samples: np.ndarray, pictures: np.ndarray) -> None:
        quality = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
        jpegs = [cv2.imencode(".jpg", cv2.cvtColor(each, cv2.COLOR_RGB2BGR), quality)[1].tobytes() for each in pictures]
        writer.write_batch(pa.record_batch([samples, jpegs, list(map(zlib.crc32, jpegs))], schema=SCHEMA))

    with atomic_write(path) as partial, pa.ipc.new_file(str(partial), SCHEMA) as writer:
        yield append
