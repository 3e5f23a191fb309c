"""What an encoder gives for one recording: as a rule its vectors, which are stored as Parquet."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from surgest.storage.files import atomic_write

# Batches are gathered into row groups of about this many samples, which compress and load well, or this many bytes.
ROW_GROUP_SAMPLES, ROW_GROUP_BYTES = 1024, 16e6
# A dictionary of the values and their statistics would take most of the time of writing.
PARQUET_OPTIONS = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
# Adds ascending samples (n,) and their values to a file.
Append = Callable[[np.ndarray, np.ndarray], None]


class Encoded(ABC):
    """One encoder's output at ascending `samples` (n,) of the time grid."""

    SUFFIX: ClassVar[str]
    samples: np.ndarray

    @classmethod
    @abstractmethod
    def read(cls, path: Path) -> Self: ...

    @abstractmethod
    def write(self, path: Path) -> None: ...

    @classmethod
    @abstractmethod
    def writer(cls, path: Path) -> AbstractContextManager[Append]:
        """Stream batches to a file, so that memory does not follow the recording's length."""

    @abstractmethod
    def vectors_at(self, rows: np.ndarray) -> np.ndarray:
        """Return a vector for each of these rows (n,), without running any network."""

    def is_whole(self) -> bool:
        """Return whether its file is free of the damage that `read` does not notice."""
        return True

    def held_at(self, samples: np.ndarray, rate_ratio: float) -> "Encoding":
        """Return it on a finer grid, each vector held until the next. `rate_ratio` is its rate over that grid's.

        A span of a window that starts between two of its samples takes the later one.
        """
        if not len(self.samples):
            return Encoding.missing(samples)
        rows = self.samples.searchsorted(np.floor(samples * rate_ratio + 1e-6)).clip(max=len(self.samples) - 1)
        return HeldEncoding(samples, self, rows)


@dataclass(frozen=True)
class Encoding(Encoded):
    """Vectors (n, width), in half precision, at ascending samples (n,) of the time grid."""

    SUFFIX = ".parquet"

    samples: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray, vectors: np.ndarray) -> Self:
        """Return the encoding of vectors in any precision."""
        return cls(samples, half_precision(vectors))

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the file one row group at a time, since reading it whole takes several times the vectors' memory."""
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            shape = file.metadata.num_rows, file.schema_arrow.field("vector").type.list_size
            samples, vectors, start = np.empty(shape[0], np.int64), np.empty(shape, np.float16), 0
            for group in map(file.read_row_group, range(file.num_row_groups)):
                rows = slice(start, start := start + len(group))
                samples[rows] = group["sample"].to_numpy()
                vectors[rows] = group["vector"].combine_chunks().flatten().to_numpy().reshape(len(group), -1)
        return cls(samples, vectors)

    @classmethod
    def missing(cls, samples: np.ndarray) -> "Encoding":
        """Return the encoding of a source that the case lacks, which is NaN at every sample."""
        return cls(samples, np.full((len(samples), 1), np.nan, np.float16))

    @classmethod
    def in_sequence(cls, batches: Sequence["Encoding"]) -> "Encoding":
        return cls(np.concatenate([b.samples for b in batches]), np.concatenate([b.vectors for b in batches]))

    @classmethod
    def side_by_side(cls, encodings: Sequence["Encoding"]) -> "Encoding":
        return cls(encodings[0].samples, np.concatenate([encoding.vectors for encoding in encodings], axis=1))

    def vectors_at(self, rows: np.ndarray) -> np.ndarray:
        return self.vectors[rows]

    def present(self) -> "Encoding":
        """Return it without the samples at which its source is missing, whose vectors are NaN."""
        known = ~np.isnan(self.vectors[:, 0])
        return self if known.all() else Encoding(self.samples[known], self.vectors[known])

    def centred(self, length: int | None = None) -> "Encoding":
        """Return each vector less the mean of the `length` around it, or of all."""
        if length:
            return self._less_running_mean(length // 2, length // 2)
        mean = self.vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        return Encoding(self.samples, np.subtract(self.vectors, mean, out=np.empty_like(self.vectors)))

    def centred_on_past(self, length: int | None = None) -> "Encoding":
        """Return each vector less the mean of the `length` up to it, or of all up to it."""
        if length:
            return self._less_running_mean(length - 1, 0)
        sums = np.cumsum(self.vectors, axis=0, dtype=np.float32)
        sums /= np.arange(1, len(sums) + 1, dtype=np.float32)[:, None]
        return Encoding(self.samples, np.subtract(self.vectors, sums, out=np.empty_like(self.vectors)))

    def write(self, path: Path) -> None:
        with self.writer(path) as append:
            for start in range(0, len(self.samples), ROW_GROUP_SAMPLES):
                rows = slice(start, start + ROW_GROUP_SAMPLES)
                append(self.samples[rows], self.vectors[rows])

    @classmethod
    @contextmanager
    def writer(cls, path: Path) -> Iterator[Append]:
        pending: list[Encoding] = []
        writer = None

        def flush() -> None:
            nonlocal writer
            table = Encoding.in_sequence(pending)._as_table()
            writer = writer or opened.enter_context(pq.ParquetWriter(partial, table.schema, **PARQUET_OPTIONS))
            writer.write_table(table)
            pending.clear()

        def append(samples: np.ndarray, vectors: np.ndarray) -> None:
            pending.append(Encoding.of(samples, vectors))
            count = sum(len(waiting.samples) for waiting in pending)
            if count >= ROW_GROUP_SAMPLES or count * pending[0].vectors[:1].nbytes >= ROW_GROUP_BYTES:
                flush()

        with atomic_write(path) as partial, ExitStack() as opened:
            yield append
            if pending:
                flush()

    def _less_running_mean(self, before: int, after: int) -> "Encoding":
        # This is imported late, since reading params.yaml imports this module.
        import cv2

        rows, centred = np.arange(count := len(self.samples)), np.empty_like(self.vectors)
        first, stop = (rows - before).clip(min=0), (rows + after + 1).clip(max=count)
        box: dict[str, Any] = {"anchor": (0, before), "normalize": False, "borderType": cv2.BORDER_CONSTANT}
        # Only a few rows are held in single precision at once.
        for start in range(0, count, ROW_GROUP_SAMPLES):
            part = slice(start, start + ROW_GROUP_SAMPLES)
            near, own = self.vectors[first[start] : stop[part][-1]].astype(np.float32), rows[part] - first[start]
            sums = cv2.boxFilter(near, -1, (1, before + after + 1), **box)
            centred[part] = near[own] - sums[own] / (stop - first)[part, None].astype(np.float32)
        return Encoding(self.samples, centred)

    def _as_table(self) -> pa.Table:
        vectors = pa.FixedSizeListArray.from_arrays(self.vectors.ravel(), self.vectors.shape[1])
        return pa.table({"sample": self.samples, "vector": vectors})


class HeldEncoding(Encoding):
    """A slow encoder's output on a finer grid. Its vectors are repeated only if they are all asked for."""

    def __init__(self, samples: np.ndarray, source: Encoded, rows: np.ndarray) -> None:
        object.__setattr__(self, "samples", samples)
        self._source, self._rows = source, rows

    @cached_property
    def vectors(self) -> np.ndarray:
        return self._source.vectors_at(self._rows)

    def vectors_at(self, rows: np.ndarray) -> np.ndarray:
        return self._source.vectors_at(self._rows[rows])


def half_precision(vectors: np.ndarray) -> np.ndarray:
    largest = np.finfo(np.float16).max / 2  # Leaves room to subtract the mean.
    return np.clip(vectors, -largest, largest).astype(np.float16)
