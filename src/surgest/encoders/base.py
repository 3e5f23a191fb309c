"""The interface of an input. To add one, subclass `VideoEncoder` or `TableEncoder` and name it in registry.py."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field

from surgest.core.grid import window_samples
from surgest.core.settings import Settings
from surgest.core.timeline import Window
from surgest.encoders.encoding import Encoded, Encoding
from surgest.encoders.grids import CellShape
from surgest.sensors.table import SensorTable

Pixels = Annotated[int, Field(ge=32, le=2048)]
# Maps consecutive pictures, and the one before them or None, to vectors (n, width). Threads may call it at once.
EncodeBatch = Callable[[np.ndarray, np.ndarray | None], np.ndarray]


class Variation(NamedTuple):
    """The limits within which an encoder varies one training clip."""

    rng: np.random.Generator
    # How fast each sample (n,) plays. The samples have been picked at these speeds already.
    speeds: np.ndarray
    # How far the camera may be moved, as a share of the picture; zoomed, as a factor; and rolled.
    shift: float
    zoom: float
    roll_deg: float

    def draw_view(self) -> tuple[np.ndarray, float]:
        """Draw the camera's shift (down, right) and its zoom."""
        return self.rng.uniform(-self.shift, self.shift, 2), self.zoom ** self.rng.uniform(-1, 1)


class Encoder(Settings, ABC):
    """One input of a model: its settings in params.yaml, and how it turns a source of a case into vectors.

    A subclass's first field is its `kind`. A trained model stores its encoders, since it needs the same to predict.
    """

    # What it reads of a case, such as `video` or `sensors`. The table of recordings has a column `has_SOURCE`.
    source: ClassVar[str]
    # Raise it when the same settings come to give other values. Cached encodings are keyed by it.
    version: ClassVar[int]
    # Why a vector depends on later samples, as the start of an error message; or None if it does not.
    looks_ahead: ClassVar[str | None]
    # Whether it runs a network that is worth a GPU.
    needs_gpu: ClassVar[bool] = False
    # What it gives, and so how that is stored.
    stored_as: ClassVar[type[Encoded]] = Encoding

    if TYPE_CHECKING:
        kind: str

    @property
    @abstractmethod
    def title(self) -> str:
        """Return the words for it on a model card and in the manuscript, such as "optical flow"."""

    @abstractmethod
    def encode(self, source: Any, samples: np.ndarray, rate_hz: float) -> Encoded:
        """Return the vectors of a case's source at these samples, where sample k lies at k / `rate_hz` seconds."""

    @property
    def max_rate_hz(self) -> float:
        """Return the highest rate at which it is worth running. On a finer grid, each vector is held until the next."""
        return math.inf

    def rate_hz(self, grid_hz: float) -> float:
        """Return the rate at which it runs for a model whose time grid has this rate."""
        return min(grid_hz, self.max_rate_hz)

    @property
    def is_centred(self) -> bool:
        """Return whether a model subtracts a mean from its vectors. They are cached and stored uncentred."""
        return False

    @property
    def centring_samples(self) -> int | None:
        """Return the number of samples in that mean, or None if it is the whole recording's."""
        return None

    @property
    def cell_shape(self) -> CellShape | None:
        """Return the shape of the cells with which its vectors begin, or None if it has no grid over the picture."""
        return None

    def augmented(self, vectors: np.ndarray, variation: Variation) -> np.ndarray:
        """Return a training clip's vectors (n, width), varied at random in the ways that suit this input."""
        return vectors

    def for_detector(self, vectors: np.ndarray) -> np.ndarray:
        """Return the values (n, width) by whose mean an out-of-distribution detector tells recordings apart."""
        return vectors

    @property
    def channels_read(self) -> tuple[str, ...]:
        """Return the channels of the sensor table that it reads."""
        return ()

    def with_channels(self, channels: tuple[str, ...]) -> Self:
        """Return this encoder as it is trained on a cohort whose sensor tables have these channels."""
        return self

    @property
    def input(self) -> "Encoder":
        """Return the encoder whose output is stored for it. That is another only for one which a model fine-tunes."""
        return self

    @property
    def frozen(self) -> "Encoder":
        """Return the encoder as it is before any fine-tuning."""
        return self

    def keyed_settings(self, *ignored: str) -> dict[str, Any]:
        """Return its settings as keys and file names hold them. A change to this makes users decode their videos."""
        return self.model_dump(exclude=set(ignored))

    def value_settings(self) -> dict[str, Any]:
        """Return the settings on which its uncentred vectors depend."""
        return self.keyed_settings("centre", "centre_samples")

    def weights_hash(self) -> str | None:
        """Return the hash of the local files that its settings name, or None if they name none."""
        return None

    def row_width(self, vector_width: int) -> int:
        """Return how many numbers a served model takes for one sample of this input."""
        return vector_width

    def from_rows(self, rows: np.ndarray, scratch: Path) -> Encoded:
        """Return its output, given the rows (n, row_width) that a served model was sent. It may write `scratch`."""
        return Encoding(np.arange(len(rows)), rows)


class VideoEncoder(Encoder):
    """An encoder of the video. All of a model's share one decoding, which `CachedEncoders` runs and caches."""

    source = "video"
    looks_ahead: ClassVar[str | None] = None
    # Whether it takes grey pictures. If they are stabilised, each comes aligned with the one before it.
    is_grey: ClassVar[bool] = False
    # How many pictures, up to its own, a sample's vector depends on, or None if it also depends on later ones. Where
    # those are the same as for the sample before, as in a video that is slower than the grid, nothing is encoded.
    pictures_seen: ClassVar[int | None] = 2

    if TYPE_CHECKING:
        # A subclass declares these as fields, with the defaults that suit it.
        width: int
        height: int
        stabilise: bool

    @abstractmethod
    def load(self, rate_hz: float) -> EncodeBatch:
        """Return the function that encodes batches of pictures, which are sampled at this rate."""

    @property
    def clip_length(self) -> int:
        """Return the number of consecutive pictures that it encodes together."""
        return 1

    def encode(self, source: Callable[[], Mapping[Encoder, Encoded]], samples: np.ndarray, rate_hz: float) -> Encoded:
        """Return its part of the case's one decoding, which calling `source` gives."""
        return source()[self]

    def keyed_settings(self, *ignored: str) -> dict[str, Any]:
        return super().keyed_settings(*ignored, *(() if self.stabilise else ["stabilise"]))


class TableEncoder(Encoder):
    """An encoder of the sensor table. It sees the same channels in the same order, whatever a case's file has."""

    source = "sensors"

    kind: str
    # The channels to read. Empty takes the cohort's, which a trained model then has written here.
    channels: tuple[str, ...] = ()

    @abstractmethod
    def vectors(self, table: SensorTable, samples: np.ndarray, rate_hz: float) -> np.ndarray:
        """Return the vectors (n, width) at these samples. A sample's is NaN if the table has a gap there."""

    @property
    def channels_read(self) -> tuple[str, ...]:
        return self.channels

    def with_channels(self, channels: tuple[str, ...]) -> Self:
        return self.model_copy(update={"channels": self.channels or channels})

    def encode(self, source: SensorTable, samples: np.ndarray, rate_hz: float) -> Encoding:
        table = source.with_channels(self.channels or source.channels)
        return Encoding.of(samples, self.vectors(table, samples, rate_hz))


def video_encoders(encoders: Iterable[object]) -> tuple[VideoEncoder, ...]:
    """Return those of the encoders that read the video directly."""
    return tuple(each for each in encoders if isinstance(each, VideoEncoder))


def streaming_encoders(encoders: Iterable[object]) -> tuple[VideoEncoder, ...]:
    """Return those of the encoders that can encode each picture as it arrives."""
    return tuple(each for each in video_encoders(encoders) if not each.looks_ahead and math.isinf(each.max_rate_hz))


def channels_read(encoders: Iterable[Encoder]) -> tuple[str, ...]:
    """Return the channels of the sensor table that any of the encoders reads."""
    return tuple(dict.fromkeys(channel for each in encoders for channel in each.channels_read))


def sources_lacking(encoders: Iterable[Encoder], case: Any) -> frozenset[str]:
    """Return the sources that the encoders read and a case lacks, given its row of the table of recordings."""
    return frozenset(each.source for each in encoders if not getattr(case, f"has_{each.source}"))


def encode_sources(
    encoders: Iterable[Encoder], sources: Mapping[str, Any], window: Window, duration_s: float, grid_hz: float
) -> dict[Encoder, Encoded]:
    """Return each encoder's output at the samples of one case's window. It is NaN if the case lacks its source."""
    samples = window_samples(window, duration_s, grid_hz)

    def on_grid(encoder: Encoder) -> Encoded:
        source, rate_hz = sources.get(encoder.source), encoder.rate_hz(grid_hz)
        if source is None:
            return Encoding.missing(samples)
        encoded = encoder.encode(source, window_samples(window, duration_s, rate_hz), rate_hz)
        return encoded if rate_hz == grid_hz else encoded.held_at(samples, rate_hz / grid_hz)

    return {each: on_grid(each) for each in encoders}


def joined(outputs: Sequence[Any], encoders: Sequence[Encoder]) -> Any:
    """Return the encoders' outputs side by side, each centred if its encoder asks for that."""
    centred = [
        output.centred(encoder.centring_samples) if encoder.is_centred else output
        for output, encoder in zip(outputs, encoders, strict=True)
    ]
    return centred[0] if len(centred) == 1 else Encoding.side_by_side(centred)
