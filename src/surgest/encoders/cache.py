"""Running several encoders over one decoding of a recording, with each result cached by content."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple, cast

import av
import numpy as np
import pyarrow as pa

from surgest.core.errors import InputError
from surgest.core.grid import samples_in
from surgest.core.timeline import Window
from surgest.encoders.base import Encoder, build_encoder
from surgest.encoders.encoding import Encoding, encoding_writer, half_precision
from surgest.encoders.pictures import Encoded, Pictures, picture_writer
from surgest.encoders.preprocessing import Preprocessor
from surgest.encoders.settings import (
    EncoderSettings,
    InputSettings,
    PictureInput,
    PictureSettings,
    SensorSettings,
    centring_samples,
    is_centred,
)
from surgest.runtime.parallel import overlapped, progress
from surgest.storage.hashing import hash_paths, hash_values
from surgest.video.crop import Crop
from surgest.video.recording import SAMPLING_VERSION, Recording

BATCH_SAMPLES = 32
# The first release had a hash of its code in place of versions 1. Python printed that code in one of two ways.
RELEASED_CODE_HASHES = (
    "f61622fc0c00c275e20d0a7d6bcc74ced384cb6de8d2764d356dbc50358e3187",
    "c48d5bdde0134eff2b5aeb28730ad9c32d1511c871d18cb7caac954a360eb882",
)


class _Batch(NamedTuple):
    samples: list[int]
    # For each sample, its picture for each encoder; and the same of the sample before them, if there is one.
    pictures: list[list[np.ndarray]]
    before: Sequence[np.ndarray | None]


class CachedEncoders:
    """Encoders are loaded when first needed. `ready` has those that are loaded already."""

    def __init__(
        self,
        settings: Sequence[InputSettings],
        rate_hz: float,
        folder: Path,
        ready: Mapping[EncoderSettings, Encoder] | None = None,
    ) -> None:
        self._rate_hz = rate_hz
        self._folder = folder
        self._keys = {each: _keys(each, rate_hz) for each in settings}
        self._encoders = dict(ready or {})
        self._loading = threading.Lock()

    def encode(
        self,
        recording: Recording,
        content_hash: str,
        window: Window,
        bar: str | None = None,
        guard: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> dict[InputSettings, Encoded]:
        """Return each encoder's vectors, not centred. It decodes only if one of them is not in the cache.

        The decoding runs inside `guard`, and nothing is cached if that raises.
        """
        spans = samples_in(window, recording.duration_s, self._rate_hz)
        if not spans:
            raise InputError(
                f"{recording.parts[0].path}: the window holds no sample of its {recording.duration_s:.1f} s"
            )
        paths = self._paths(recording, content_hash, window)
        found = {each: encoded for each, own in paths.items() if (encoded := _first_whole(each, own))}
        missing = {each: own[0] for each, own in paths.items() if each not in found}
        if missing:
            pictures = recording.sample(self._rate_hz, window)
            shown = progress(pictures, bar, sum(map(len, spans))) if bar else pictures
            self._compute(shown, missing, recording.crop, guard)
            found |= {each: _kind(each).read(path) for each, path in missing.items()}
        return found

    def is_cached(self, recording: Recording, content_hash: str, window: Window) -> bool:
        """Whether every encoder has an entry. It reads none, and so does not notice damage."""
        return all(any(map(Path.exists, own)) for own in self._paths(recording, content_hash, window).values())

    def _paths(self, recording: Recording, content_hash: str, window: Window) -> dict[InputSettings, list[Path]]:
        spans = samples_in(window, recording.duration_s, self._rate_hz)
        shown = [(span.start, span.stop) for span in spans], recording.crop and recording.crop.model_dump()
        # One folder for each video, so that all that was made from it can be found.
        return {
            each: [self._folder / content_hash / f"{hash_values(key, shown)}{_kind(each).SUFFIX}" for key in keys]
            for each, keys in self._keys.items()
        }

    def _compute(
        self,
        pictures: Iterable[tuple[int, av.VideoFrame]],
        paths: dict[InputSettings, Path],
        crop: Crop | None,
        guard: Callable[[], AbstractContextManager[None]],
    ) -> None:
        prepare = Preprocessor(cast(list[PictureInput], list(paths)), self._rate_hz, crop)
        encoders = [
            None if isinstance(each, PictureSettings | SensorSettings) else self._encoder(each) for each in paths
        ]
        scaled = ((sample, prepare(sample, frame)) for sample, frame in pictures)
        # Whole clips, so that a video model's vectors do not depend on which other encoders run beside it.
        size = math.lcm(BATCH_SAMPLES, *(each.clip_samples for each in paths if each.kind == "video"))

        def encode(batch: _Batch) -> tuple[np.ndarray, list[np.ndarray]]:
            stacks = map(np.stack, zip(*batch.pictures, strict=True))
            return np.array(batch.samples), [
                half_precision(encoder.encode(stack, previous)) if encoder else stack
                for encoder, stack, previous in zip(encoders, stacks, batch.before, strict=True)
            ]

        with ExitStack() as files:
            sinks = [files.enter_context(_sink(each, path)) for each, path in paths.items()]
            # After the files, so that it ends before they are put in place.
            files.enter_context(guard())
            for samples, results in overlapped(encode, _consecutive_batches(scaled, size)):
                for sink, result in zip(sinks, results, strict=True):
                    sink(samples, result)

    def _encoder(self, settings: EncoderSettings) -> Encoder:
        with self._loading:
            if settings not in self._encoders:
                self._encoders[settings] = build_encoder(settings, self._rate_hz)
            return self._encoders[settings]


def joined(found: Sequence[Encoded], settings: Sequence[InputSettings]) -> Encoded:
    """These encoders' vectors side by side, each centred if it asks for that. Pictures stand alone."""
    encodings = []
    for encoded, each in zip(found, settings, strict=True):
        if isinstance(encoded, Pictures):
            return encoded
        encodings.append(encoded.centred(centring_samples(each)) if is_centred(each) else encoded)
    return Encoding.side_by_side(encodings)


def identity(settings: InputSettings) -> list[object]:
    """JSON that changes with the settings, the weights in a local folder, and the versions of encoder and sampling."""
    folder = Path(settings.model) if settings.kind == "huggingface" or settings.kind == "video" else None
    weights = hash_paths(folder) if folder and folder.is_dir() else None
    dump = settings.released_dump(exclude={"centre", "centre_samples"})
    return [dump, weights, [settings.version, SAMPLING_VERSION]]


def _keys(settings: InputSettings, rate_hz: float) -> list[str]:
    """The key under which entries are written, and then those that the first release gave the same entries."""
    *unversioned, versions = identity(settings)
    released = RELEASED_CODE_HASHES if versions == [1, 1] else ()
    return [hash_values(unversioned, rate_hz, made_by) for made_by in (versions, *released)]


def _kind(settings: InputSettings) -> type[Encoded]:
    return Pictures if isinstance(settings, PictureSettings) else Encoding


def _first_whole(settings: InputSettings, paths: Sequence[Path]) -> Encoded | None:
    for path in paths:
        with suppress(OSError, pa.ArrowException, KeyError, ValueError):
            encoded = _kind(settings).read(path)
            if isinstance(encoded, Encoding) or encoded.is_whole():
                return encoded
    return None


@contextmanager
def _sink(settings: InputSettings, path: Path) -> Iterator[Callable[[np.ndarray, np.ndarray], None]]:
    if isinstance(settings, PictureSettings):
        with picture_writer(path) as store:
            yield store
    else:
        with encoding_writer(path) as append:
            yield lambda samples, vectors: append(Encoding(samples, vectors))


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
