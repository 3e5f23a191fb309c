"""A cautious rule for the stretches that are left out of training and features, since the scope is outside the body.

It leaves out only what is plainly the blue of a theatre. A shared copy has the opposite rule, which is in
`deidentification`.
"""

from collections.abc import Iterator

import av
import numpy as np

from surgest.core.grid import stretches
from surgest.core.timeline import Span, Window, joined_spans
from surgest.video.container import open_video
from surgest.video.recording import Recording, Scaler

# Raise it when the rule comes to propose other stretches. Caches are keyed by it.
RULE_VERSION = 2
SIZE = 64, 48
RATE_HZ = 2
MIN_STRETCH_S = 3
# Key pictures are looked at no more often than this.
GLANCE_EVERY_S = 2
# A pixel is lit if a channel is above this level. A picture that is less lit than this share tells nothing.
DARK, MIN_LIT = 50, 0.25
# Shares of the lit pixels. From inside a trocar, a tenth is still the colour of tissue, and next to none is cool.
INSIDE_WARM, OUTSIDE_WARM, OUTSIDE_COOL = 0.5, 0.03, 0.3
# Fluorescence imaging is green, or grey throughout. So a picture with no tissue needs some blue too.
FLUORESCENT_GREEN, COOL_WITHOUT_TISSUE = 0.15, 0.1
# The rule holds only for a recording that shows tissue for this share of its time. Bench video shows none.
MIN_INSIDE = 0.25
INSIDE, UNCLEAR, OUTSIDE = range(3)


def out_of_body_stretches(recording: Recording) -> Window:
    """Return the stretches that plainly show the theatre.

    Key pictures show where to look, since they decode by themselves. A stretch between two of them is missed.
    """
    scale = Scaler(*SIZE, "rgb24", recording.crop)
    glances = [(time_s, _place(scale(frame))) for time_s, frame in _key_pictures(recording)]
    if not glances or np.mean([place == INSIDE for _, place in glances]) < MIN_INSIDE:
        return ()
    edges_s = [0.0, *(time_s for time_s, _ in glances), recording.duration_s]
    suspect = joined_spans(Span(edges_s[at], edges_s[at + 2]) for at, each in enumerate(glances) if each[1] == OUTSIDE)
    outside = [sample for sample, frame in recording.sample(RATE_HZ, suspect) if _place(scale(frame)) == OUTSIDE]
    runs = [outside[part] for part in stretches(np.array(outside)) if part.stop - part.start >= MIN_STRETCH_S * RATE_HZ]
    # A stretch reaches to the neighbouring samples, since the scope left and came back somewhere in between.
    return joined_spans(
        Span(max(0, run[0] - 1) / RATE_HZ, min((run[-1] + 1) / RATE_HZ, recording.duration_s)) for run in runs
    )


def _place(picture: np.ndarray) -> int:
    lit = picture[picture.max(axis=2) > DARK].astype(np.float32)
    if len(lit) < MIN_LIT * SIZE[0] * SIZE[1]:
        return UNCLEAR
    red, green, blue = lit.T
    warm = np.mean((red > 1.1 * np.minimum(green, blue)) & (red >= np.maximum(green, blue)))
    if warm >= INSIDE_WARM:
        return INSIDE
    if np.mean((green > red) & (green > 1.1 * blue)) >= FLUORESCENT_GREEN:
        return UNCLEAR
    cool = np.mean((blue > 1.15 * red) & (1.05 * blue >= green))
    return OUTSIDE if cool >= (COOL_WITHOUT_TISSUE if warm < OUTSIDE_WARM else OUTSIDE_COOL) else UNCLEAR


def _key_pictures(recording: Recording) -> Iterator[tuple[float, av.VideoFrame]]:
    """Yield key pictures, each with about its time, which is enough to know where to look."""
    start_s = 0.0
    for part in recording.parts:
        with open_video(part.path) as (container, stream):
            tick_s, origin, due_s = float(stream.time_base or 0), stream.start_time or 0, 0.0
            for packet in container.demux(stream):
                stamp = packet.dts if packet.pts is None else packet.pts
                if not packet.is_keyframe or stamp is None or (time_s := (stamp - origin) * tick_s) < due_s:
                    continue
                if time_s >= part.info.duration_s or packet.is_corrupt:
                    break
                due_s = time_s + GLANCE_EVERY_S
                yield from ((start_s + time_s, frame) for frame in (*stream.decode(packet), *stream.decode(None)))
                stream.codec_context.flush_buffers()
        start_s += part.info.duration_s
