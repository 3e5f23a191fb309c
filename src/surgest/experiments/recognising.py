"""Running a final recogniser over a cohort's videos."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.core.errors import InputError
from surgest.core.timeline import Timeline, window_until
from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoded
from surgest.inference.judged_recogniser import JudgedRecogniser
from surgest.runtime.parallel import fan_out
from surgest.validation.recognition import Recognised

logger = logging.getLogger(__name__)


def recognise_videos(
    recogniser: JudgedRecogniser,
    videos: pd.DataFrame,
    encode: Callable[[Any], Mapping[Encoder, Encoded]],
    done: Callable[[Any], None] | None = None,
) -> Recognised:
    """`encode` and `done` are given a row of `recordings`. A video that cannot be decoded stops no other."""

    def recognise(video: Any) -> tuple[Timeline, bool] | None:
        try:
            return recogniser.recognise(encode(video), window_until(parse_window(video.window), video.duration_s))[1:]
        except InputError as error:
            logger.warning("%s", error)
            return None
        finally:
            if done:
                done(video)

    videos = videos[recogniser.can_read(videos)]
    results = fan_out(recognise, list(videos.itertuples()), "Analysing videos", "threads")
    found = {case_id: each for case_id, each in zip(videos["case_id"], results, strict=True) if each}
    return Recognised(
        timelines={case_id: timeline for case_id, (timeline, _) in found.items()},
        unfamiliar={case_id for case_id, (_, unfamiliar) in found.items() if unfamiliar},
        unreadable=set(videos["case_id"]) - set(found),
    )
