"""Encoding a window in fixed blocks of its recording, so that a window which shifts finds most of them cached."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from surgest.core.grid import first_sample_from, window_samples
from surgest.core.timeline import Span, Window, window_until
from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoded, Encoding

BLOCK_S = 120
# Each block is encoded from so much earlier, since flow and the stabiliser build on the pictures before.
LEAD_S = 8


def block_windows(window: Window, duration_s: float) -> list[Window]:
    """Return a window for each block that this one reaches into, which starts early by the lead."""
    spans = window_until(window, duration_s)
    blocks = {each for start_s, end_s in spans for each in range(int(start_s // BLOCK_S), math.ceil(end_s / BLOCK_S))}
    return [(Span(max(0, block * BLOCK_S - LEAD_S), (block + 1) * BLOCK_S),) for block in sorted(blocks)]


def encoded_in_blocks(
    encode: Callable[[Window], Mapping[Encoder, Encoded]], window: Window, duration_s: float, grid_hz: float
) -> dict[Encoder, Encoded]:
    """Return each encoder's vectors in the window, cut from what `encode` gives for whole blocks."""
    parts: dict[Encoder, list[Encoding]] = {}
    # A window that holds no sample is passed on, for `encode` to refuse.
    for block in block_windows(window, duration_s) if len(window_samples(window, duration_s, grid_hz)) else [window]:
        for encoder, encoded in encode(block).items():
            rate_hz = encoder.rate_hz(grid_hz)
            wanted = np.isin(encoded.samples, window_samples(window, duration_s, rate_hz))
            rows = np.flatnonzero(wanted & (encoded.samples >= first_sample_from(block[0].end_s - BLOCK_S, rate_hz)))
            parts.setdefault(encoder, []).append(Encoding(encoded.samples[rows], encoded.vectors_at(rows)))
    return {encoder: Encoding.in_sequence(blocks) for encoder, blocks in parts.items()}
