"""Running several encoders over one decoding of a recording, with each result cached by content."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import av
import numpy as np
import pyarrow as pa

from surgest.encoders.base import Encoder, build_encoder
from surgest.encoders.encoding import Encoding, encoding_writer
from surgest.encoders.settings import EncoderSettings, ImageSettings
from surgest.errors import InputError
from surgest.grid import samples_in
from surgest.parallel import progress
from surgest.storage.hashing import hash_paths, hash_values
from surgest.timeline import Window
from surgest.video.recording import Recording, Scaler

BATCH_SAMPLES = 32


class CachedEncoders:
    """`code_hash` stands for the code that decodes and encodes: entries made by other code are not reused."""

    def __init__(self, settings: Sequence[EncoderSettings], rate_hz: float, folder: Path, code_hash: str = "") -> None:
        self._rate_hz = rate_hz
        self._folder = folder
        self._keys = {each: hash_values(_identity(each), rate_hz, code_hash) for each in settings}
        self._encoders: dict[EncoderSettings, Encoder] = {}
        self._loading = threading.Lock()

    def encode(
        self, recording: Recording, content_hash: str, window: Window, bar: str | None = None
    ) -> dict[EncoderSettings, Encoding]:
        """Each encoder's vectors, not centred. Decodes only if one of them is not in the cache."""
        spans = samples_in(window, recording.duration_s, self._rate_hz)
        if not spans:
            raise InputError(
                f"{recording.parts[0].path}: the window holds no sample of its {recording.duration_s:.1f} s"
            )
        edges = [(span.start, span.stop) for span in spans]
        # One folder for each video, so that all that was made from it can be found.
        paths = {
            each: self._folder / content_hash / f"{hash_values(key, edges)}.parquet" for each, key in self._keys.items()
        }
        found = {each: encoding for each, path in paths.items() if (encoding := _read_if_whole(path))}
        missing = {each: path for each, path in paths.items() if each not in found}
        if missing:
            pictures = recording.sample(self._rate_hz, window)
            self._compute(progress(pictures, bar, sum(map(len, spans))) if bar else pictures, missing)
            found |= {each: Encoding.read(path) for each, path in missing.items()}
        return found

    def _compute(self, pictures: Iterable[tuple[int, av.VideoFrame]], paths: dict[EncoderSettings, Path]) -> None:
        encoders = [self._encoder(each) for each in paths]
        scalers = [Scaler(each.width, each.height, self._encoder(each).colours) for each in paths]
        scaled = ((sample, [scale(frame) for scale in scalers]) for sample, frame in pictures)
        last_sample = -2
        last_pictures: list[np.ndarray] = []
        with ExitStack() as files:
            appends = [files.enter_context(encoding_writer(path)) for path in paths.values()]
            for batch in _consecutive_batches(scaled):
                samples = np.array([sample for sample, _ in batch])
                for index, (encoder, append) in enumerate(zip(encoders, appends, strict=True)):
                    previous = last_pictures[index] if samples[0] == last_sample + 1 else None
                    vectors = encoder.encode(np.stack([versions[index] for _, versions in batch]), previous)
                    append(Encoding(samples, _half_precision(vectors)))
                last_sample, last_pictures = batch[-1]

    def _encoder(self, settings: EncoderSettings) -> Encoder:
        with self._loading:
            if settings not in self._encoders:
                self._encoders[settings] = build_encoder(settings, self._rate_hz)
            return self._encoders[settings]


def joined(found: Mapping[EncoderSettings, Encoding], settings: Sequence[EncoderSettings]) -> Encoding:
    """These encoders' vectors side by side, each centred if it asks for that."""
    return Encoding.side_by_side(
        [found[each].centred() if isinstance(each, ImageSettings) and each.centre else found[each] for each in settings]
    )


def _identity(settings: EncoderSettings) -> list[object]:
    local_weights = isinstance(settings, ImageSettings) and settings.kind == "huggingface" and Path(settings.model)
    weights_hash = hash_paths(local_weights) if local_weights and local_weights.is_dir() else None
    return [settings.model_dump(exclude={"centre"}), weights_hash]


def _half_precision(vectors: np.ndarray) -> np.ndarray:
    largest = np.finfo(np.float16).max / 2  # Leaves room to subtract the mean.
    return np.clip(vectors, -largest, largest).astype(np.float16)


def _read_if_whole(path: Path) -> Encoding | None:
    try:
        return Encoding.read(path)
    except (OSError, pa.ArrowException):
        return None


def _consecutive_batches(
    scaled: Iterable[tuple[int, list[np.ndarray]]],
) -> Iterator[list[tuple[int, list[np.ndarray]]]]:
    batch: list[tuple[int, list[np.ndarray]]] = []
    for sample, versions in scaled:
        if batch and (len(batch) == BATCH_SAMPLES or sample != batch[-1][0] + 1):
            yield batch
            batch = []
        batch.append((sample, versions))
    if batch:
        yield batch
