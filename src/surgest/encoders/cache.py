"""Running several encoders over one decoding of a recording, with each result cached by content."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from functools import cache, partial
from pathlib import Path

import av
import numpy as np
import pyarrow as pa

from surgest.core.errors import InputError
from surgest.core.grid import samples_in
from surgest.core.timeline import Window
from surgest.encoders.base import EncodeBatch, Encoder, VideoEncoder, video_encoders
from surgest.encoders.batches import Batch, batches
from surgest.encoders.encoding import Encoded, Encoding
from surgest.migrations.workspace_files import encoding_versions
from surgest.runtime.parallel import overlapped, progress
from surgest.storage.hashing import hash_values
from surgest.video.crop import Crop
from surgest.video.recording import SAMPLING_VERSION, Recording
from surgest.video.stabilising import STABILISING_VERSION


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
        self._failure: InputError | None = None

    def encode(
        self,
        recording: Recording,
        content_hash: str,
        window: Window,
        bar: str | None = None,
        guard: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> dict[Encoder, Encoded]:
        """Return each encoder's output at its rate, uncentred. It decodes once, unless all are cached.

        The decoding runs inside `guard`, and nothing is cached if that raises.
        """
        counts = {each: sum(map(len, self._spans(each, recording, window))) for each in self._rates_hz}
        if counts and not any(counts.values()):
            raise InputError(
                f"{recording.parts[0].path}: the window holds no sample of its {recording.duration_s:.1f} s"
            )
        # A short window may lie between two samples of a slow encoder.
        outputs: dict[Encoder, Encoded] = {each: Encoding.missing(np.arange(0)) for each in counts if not counts[each]}
        paths = {each: self._paths(each, recording, content_hash, window) for each in counts if counts[each]}
        outputs |= {each: output for each in paths if (output := _first_whole(each, paths[each]))}
        if missing := {each: paths[each][0] for each in paths if each not in outputs}:
            by_rate = {self._rates_hz[each]: counts[each] for each in missing}
            pictures = recording.sample_at_rates(list(by_rate), window)
            shown = progress(pictures, bar, sum(by_rate.values())) if bar else pictures
            self._compute(shown, missing, recording.crop, guard)
            outputs |= {each: each.stored_as.read(path) for each, path in missing.items()}
        return outputs

    def source(
        self, recording: Recording, content_hash: str, window: Window, bar: str | None = None
    ) -> Callable[[], Mapping[Encoder, Encoded]]:
        """Return the case's video as `encode_sources` takes it: a function that encodes it when first called."""
        return cache(partial(self.encode, recording, content_hash, window, bar))

    def is_cached(self, recording: Recording, content_hash: str, window: Window) -> bool:
        """Return whether every encoder has an entry. It reads none, and so does not notice damage."""
        needed = (each for each in self._keys if self._spans(each, recording, window))
        return all(any(map(Path.exists, self._paths(each, recording, content_hash, window))) for each in needed)

    def _paths(self, encoder: VideoEncoder, recording: Recording, content_hash: str, window: Window) -> list[Path]:
        spans = self._spans(encoder, recording, window)
        shown = [(span.start, span.stop) for span in spans], recording.crop and recording.crop.model_dump()
        # Each video has one folder, so that all that was made from it can be found.
        folder, suffix = self._folder / content_hash, encoder.stored_as.SUFFIX
        return [folder / f"{hash_values(key, shown)}{suffix}" for key in self._keys[encoder]]

    def _spans(self, encoder: VideoEncoder, recording: Recording, window: Window) -> list[range]:
        return samples_in(window, recording.duration_s, self._rates_hz[encoder])

    def _compute(
        self,
        pictures: Iterable[tuple[float, int, av.VideoFrame]],
        paths: dict[VideoEncoder, Path],
        crop: Crop | None,
        guard: Callable[[], AbstractContextManager[None]],
    ) -> None:
        functions, rates_hz = {each: self._load(each) for each in paths}, {each: self._rates_hz[each] for each in paths}

        def encode(batch: Batch) -> tuple[Batch, np.ndarray | None]:
            return batch, functions[batch.encoder](batch.stacked(), batch.before) if batch.pictures else None

        with ExitStack() as files:
            writers = {each: files.enter_context(each.stored_as.writer(path)) for each, path in paths.items()}
            # The guard comes after the files, so that it ends before they are put in place.
            files.enter_context(guard())
            latest: dict[VideoEncoder, np.ndarray] = {}
            for batch, vectors in overlapped(encode, batches(pictures, rates_hz, crop)):
                held = batch.held(vectors, latest.get(batch.encoder))
                writers[batch.encoder](np.array(batch.samples), held)
                latest[batch.encoder] = held[-1:]

    def _load(self, encoder: VideoEncoder) -> EncodeBatch:
        with self._loading:
            # A download that has failed takes long to fail again, for every other video.
            if self._failure:
                raise self._failure
            if encoder not in self._loaded:
                try:
                    self._loaded[encoder] = encoder.load(self._rates_hz[encoder])
                except InputError as error:
                    self._failure = error
                    raise
            return self._loaded[encoder]


def identity(encoder: Encoder) -> list[object]:
    """Return JSON that changes with an encoder's settings and local weights, and with its and sampling's versions."""
    settings, versions = encoder.value_settings(), [encoder.version, SAMPLING_VERSION]
    return [settings, encoder.weights_hash(), versions + [STABILISING_VERSION] * settings.get("stabilise", False)]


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
