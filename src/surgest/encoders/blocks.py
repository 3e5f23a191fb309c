"""Encoding a window in fixed blocks of its recording, so that a window which shifts finds most of them cached."""

import math
from collections.abc import Callable, Mapping
from typing import cast

import numpy as np

from surgest.core.grid import first_sample_from, window_samples
from surgest.core.timeline import Span, Window, window_until
from surgest.encoders.encoding import Encoding
from surgest.encoders.pictures import Encoded
from surgest.encoders.settings import InputSettings

BLOCK_S = 120
# Each block is encoded from so much earlier, since flow and the stabiliser build on the pictures before.
LEAD_S = 8


def block_windows(window: Window, duration_s: float) -> list[Window]:
    """Of the blocks that the window reaches into, each with its lead."""
    spans = window_until(window, duration_s)
    blocks = {each for start_s, end_s in spans for each in range(int(start_s // BLOCK_S), math.ceil(end_s / BLOCK_S))}
    return [(Span(max(0, block * BLOCK_S - LEAD_S), (block + 1) * BLOCK_S),) for block in sorted(blocks)]


def encoded_in_blocks(
    encode: Callable[[Window], Mapping[InputSettings, Encoded]], window: Window, duration_s: float, rate_hz: float
) -> dict[InputSettings, Encoded]:
    """The vectors of the window's samples."""
    wanted = window_samples(window, duration_s, rate_hz)
    parts: dict[InputSettings, list[Encoding]] = {}
    for block in block_windows(window, duration_s) if len(wanted) else [window]:
        first = first_sample_from(block[0].end_s - BLOCK_S, rate_hz)
        for settings, encoded in encode(block).items():
            own = cast(Encoding, encoded)
            kept = (own.samples >= first) & np.isin(own.samples, wanted)
            parts.setdefault(settings, []).append(Encoding(own.samples[kept], own.vectors[kept]))
    return {settings: Encoding.in_sequence(own) for settings, own in parts.items()}
