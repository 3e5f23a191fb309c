"""From frame numbers to seconds: at a stated rate, or through the video's own timestamps. Never by a guess."""

import numpy as np
import pandas as pd

from surgest.annotations.marks import Counted
from surgest.annotations.source import Source

# A format that says 30 frames a second is often used for video at 29.97, which this allows.
RATE_TOLERANCE = 0.01
# A stated rate that puts a picture further than this from its timestamp gets a note.
DRIFT_S = 0.1
MIN_COVER = 0.9
# A file that numbers every second frame, or fewer, seems to cover no more of its video than this.
MAX_COVER_OF_FEWER_FRAMES = 0.51


def in_seconds(source: Source, table: pd.DataFrame, counted: Counted, notes: list[str]) -> pd.DataFrame:
    first = source.settings.first_frame
    if counted.numbered and first:
        table = table.assign(start_s=table["start_s"] - first, end_s=table["end_s"] - first)
    elif counted.numbered and first is None and table["start_s"].min() == 1:
        notes.append(
            f"{source.name}: its frames are taken to count from 0; if from 1, set {source.option('first_frame')}"
        )
    table = _timed(source, table, counted, notes)
    if counted.complete and source.video_end_s and (end_s := table["end_s"].max()) < MIN_COVER * source.video_end_s:
        doubt = f"ends at {end_s:.1f} s, but its video at {source.video_end_s:.1f} s"
        if not source.settings.fps and end_s < MAX_COVER_OF_FEWER_FRAMES * min(source.video_end_s, source.window_end_s):
            raise source.error(f"{doubt}; give the rate at which its frames are counted with {source.option('fps')}")
        notes.append(f"{source.name}: {doubt}; check the rate ({source.option('fps')})")
    return table


def _timed(source: Source, table: pd.DataFrame, counted: Counted, notes: list[str]) -> pd.DataFrame:
    fps, option = source.settings.fps, source.option("fps")
    if not (source.clock and counted.of_video):
        rates = table.reindex(columns=["fps"])["fps"].fillna(fps or counted.fps or np.nan)
        if (rates.isna() & table["start_s"].notna()).any():
            also = ", or give the video" if counted.of_video else ""
            raise source.error(f"{counted.why}; give the frame rate with {option}{also}")
        return table.assign(start_s=table["start_s"] / rates, end_s=table["end_s"] / rates)

    times_s = source.clock.picture_times()
    numbers = np.arange(len(times_s))
    video_fps = numbers[-1] / times_s[-1]
    if fps:
        if (drift_s := np.abs(numbers / fps - times_s).max()) > DRIFT_S:
            notes.append(
                f"{source.name}: its frames are counted at {fps:g} a second, as {option} says. If they are the "
                f"video's own, they are up to {drift_s:.1f} s off: leave that option out"
            )
        return table.assign(start_s=table["start_s"] / fps, end_s=table["end_s"] / fps)
    if counted.fps and abs(video_fps / counted.fps - 1) > RATE_TOLERANCE:
        raise source.error(
            f"its format counts {counted.fps:g} frames a second, but the video has {video_fps:.4g}; "
            f"say which holds with {option}"
        )

    def seconds(frames: pd.Series) -> np.ndarray:
        """Frames outside the video run on at its mean rate, so that the checks can say how far."""
        return np.interp(frames, numbers, times_s) + (frames - frames.clip(0, numbers[-1])) / video_fps

    return table.assign(start_s=seconds(table["start_s"]), end_s=seconds(table["end_s"]))
