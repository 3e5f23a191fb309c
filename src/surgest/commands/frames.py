"""Writing a recording's sampled pictures as files."""

from collections.abc import Sequence
from pathlib import Path

import cv2

from surgest.core.errors import InputError
from surgest.core.grid import check_rate, first_sample_from
from surgest.runtime.parallel import progress
from surgest.storage.scratch import results_in
from surgest.video.crop import Crop
from surgest.video.recording import Recording, Scaler


def write_frames(
    parts: Sequence[Path | str],
    rate_hz: float,
    out: Path | str,
    *,
    crop: str | None = None,
    allow_cut_short: bool = False,
) -> int:
    """Write `000000.png`, ... for one recording, at its first part's display size, and return how many.

    `crop` is `left`, `right`, `top` or `bottom`; or `x,y,width,height`, in pixels or in shares.
    """
    check_rate(rate_hz)
    out = Path(out)
    if any(out.glob("[0-9]" * 6 + ".png")):
        raise InputError(f"{out}: already holds numbered pictures, which would mix with these; choose another folder")
    recording = Recording.open(
        [Path(part) for part in parts], Crop.parse(crop, "--crop") if crop else None, allow_cut_short
    )
    scale = Scaler(*recording.size, "rgb24", recording.crop)
    total = first_sample_from(recording.duration_s, rate_hz)
    # A shorter run of pictures would pass for the whole recording.
    with results_in(out) as folder:
        for sample, frame in progress(recording.sample(rate_hz), "Writing pictures", total):
            picture = cv2.imencode(".png", cv2.cvtColor(scale(frame), cv2.COLOR_RGB2BGR))[1]
            (folder / f"{sample:06d}.png").write_bytes(picture.tobytes())
    return total
