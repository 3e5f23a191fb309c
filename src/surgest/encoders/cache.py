"""Running several encoders over one decoding of a recording, with each result cached by content."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import pyarrow as pa

from surgest.core.errors import InputError
from surgest.core.grid import samples_in
from surgest.core.timeline import Window
from surgest.encoders.base import EncodeBatch, Encoder, VideoEncoder, video_encoders
from surgest.encoders.encoding import Encoded
from surgest.encoders.preprocessing import Preprocessor
from surgest.migrations.workspace_files import encoding_versions
from surgest.runtime.parallel import overlapped, progress
from surgest.storage.hashing import hash_values
from surgest.video.crop import Crop
from surgest.video.recording import SAMPLING_VERSION, Recording

BATCH_SAMPLES = 32


class _Batch(NamedTuple):
    samples: list[int]
    # For each sample, its picture for each encoder; and the same of the sample before them, if there is one.
    pictures: list[list[np.ndarray]]
    before: Sequence[np.ndarray | None]


class CachedEncoders:
    """The video's encoders among a model's inputs. Each is loaded when it is first needed, unless it is `loaded`."""

    def __init__(
        self,
        inputs: Iterable[Encoder],
        grid_hz: float,
        folder: Path,
        loaded: Mapping[VideoEncoder, EncodeBatch] | None = None,
    ) -> None:
        self._rates_hz = {each: each.rate_hz(grid_hz) for each in video_encoders(inputs)}
        self._folder = folder
        self._keys = {each: _keys(each, rate_hz) for each, rate_hz in self._rates_hz.items()}
        self._loaded = dict(loaded or {})
        self._loading = threading.Lock()

    def encode(
        self,
        recording: Recording,
        content_hash: str,
        window: Window,
        bar: str | None = None,
        guard: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> dict[Encoder, Encoded]:
        """Return each encoder's output at its rate, uncentred. It decodes once for each rate that is not cached.

        The decoding runs inside `guard`, and nothing is cached if that raises.
        """
        outputs: dict[Encoder, Encoded] = {}
        for rate_hz in dict.fromkeys(self._rates_hz.values()):
            if not (spans := samples_in(window, recording.duration_s, rate_hz)):
                raise InputError(
                    f"{recording.parts[0].path}: the window holds no sample of its {recording.duration_s:.1f} s"
                )
            encoders = [each for each in self._rates_hz if self._rates_hz[each] == rate_hz]
            paths = {each: self._paths(each, recording, content_hash, window) for each in encoders}
            outputs |= {each: output for each in encoders if (output := _first_whole(each, paths[each]))}
            if missing := {each: paths[each][0] for each in encoders if each not in outputs}:
                pictures = recording.sample(rate_hz, window)
                shown = progress(pictures, bar, sum(map(len, spans))) if bar else pictures
                self._compute(shown, rate_hz, missing, recording.crop, guard)
                outputs |= {each: each.stored_as.read(path) for each, path in missing.items()}
        return outputs

    def source(
        self, recording: Recording, content_hash: str, window: Window, bar: str | None = None
    ) -> Callable[[], Mapping[Encoder, Encoded]]:
        """Return the case's video as `encode_sources` takes it: a function that encodes it when first called."""
        return cache(partial(self.encode, recording, content_hash, window, bar))

    def is_cached(self, recording: Recording, content_hash: str, window: Window) -> bool:
        """Return whether every encoder has an entry. It reads none, and so does not notice damage."""
        return all(any(map(Path.exists, self._paths(each, recording, content_hash, window))) for each in self._keys)

    def _paths(self, encoder: VideoEncoder, recording: Recording, content_hash: str, window: Window) -> list[Path]:
        spans = samples_in(window, recording.duration_s, self._rates_hz[encoder])
        shown = [(span.start, span.stop) for span in spans], recording.crop and recording.crop.model_dump()
        # Each video has one folder, so that all that was made from it can be found.
        folder, suffix = self._folder / content_hash, encoder.stored_as.SUFFIX
        return [folder / f"{hash_values(key, shown)}{suffix}" for key in self._keys[encoder]]

    def _compute(
        self,
        pictures: Iterable[tuple[int, av.VideoFrame]],
        rate_hz: float,
        paths: dict[VideoEncoder, Path],
        crop: Crop | None,
        guard: Callable[[], AbstractContextManager[None]],
    ) -> None:
        prepare, functions = Preprocessor(list(paths), rate_hz, crop), list(map(self._load, paths))
        scaled = ((sample, prepare(sample, frame)) for sample, frame in pictures)
        # A batch holds whole clips, so that a video model's vectors do not depend on which encoders run beside it.
        size = math.lcm(BATCH_SAMPLES, *(each.clip_length for each in paths))

        def encode(batch: _Batch) -> tuple[np.ndarray, list[np.ndarray]]:
            stacks = map(np.stack, zip(*batch.pictures, strict=True))
            calls = zip(functions, stacks, batch.before, strict=True)
            return np.array(batch.samples), [function(stack, previous) for function, stack, previous in calls]

        with ExitStack() as files:
            writers = [files.enter_context(each.stored_as.writer(path)) for each, path in paths.items()]
            # The guard comes after the files, so that it ends before they are put in place.
            files.enter_context(guard())
            for samples, results in overlapped(encode, _consecutive_batches(scaled, size)):
                for append, result in zip(writers, results, strict=True):
                    append(samples, result)

    def _load(self, encoder: VideoEncoder) -> EncodeBatch:
        with self._loading:
            if encoder not in self._loaded:
                self._loaded[encoder] = encoder.load(self._rates_hz[encoder])
            return self._loaded[encoder]


def identity(encoder: Encoder) -> list[object]:
    """Return JSON that changes with an encoder's settings and local weights, and with its and sampling's versions."""
    return [encoder.value_settings(), encoder.weights_hash(), [encoder.version, SAMPLING_VERSION]]


def _keys(encoder: Encoder, rate_hz: float) -> list[str]:
    """Return the key under which entries are written, and then any others under which they may be found."""
    *unversioned, versions = identity(encoder)
    return [hash_values(unversioned, rate_hz, version) for version in encoding_versions(versions)]


def _first_whole(encoder: Encoder, paths: Sequence[Path]) -> Encoded | None:
    for path in paths:
        with suppress(OSError, pa.ArrowException, KeyError, ValueError):
            if (output := encoder.stored_as.read(path)).is_whole():
                return output
    return None


def _consecutive_batches(scaled: Iterable[tuple[int, list[np.ndarray]]], size: int) -> Iterator[_Batch]:
    batch = None
    for sample, versions in scaled:
        follows = batch is not None and sample == batch.samples[-1] + 1
        if batch is None or not follows or len(batch.samples) == size:
            yield from [batch] if batch else []
            batch = _Batch([], [], batch.pictures[-1] if batch and follows else [None] * len(versions))
        batch.samples.append(sample)
        batch.pictures.append(versions)
    yield from [batch] if batch else []
