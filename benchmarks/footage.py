"""Videos of any size and length to time with, and models to analyse them."""

from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from measuring import run_python

from surgest import simulate_cohort
from surgest.video.recording import Recording, Scaler
from surgest.workspace.params import set_params

FPS = 30
CLIP_S = 20
KINDS = {
    ".avi": ("mpeg4", 640, 480, {"b": "2M"}),
    ".mkv": ("mpeg4", 1920, 1080, {"b": "1M"}),
    ".mp4": ("libx264", 1920, 1080, {"b": "8M", "preset": "veryfast"}),
}


def write_footage(source: Path, path: Path, seconds: int) -> Path:
    """Write the start of `source` over and over, enlarged and with a sensor's noise. The suffix chooses its kind."""
    (codec, width, height, options), clip = KINDS[path.suffix], path.with_name(f"clip{path.suffix}")
    if not clip.exists():
        scale, rng = Scaler(width, height, "rgb24"), np.random.default_rng(0)
        noises = cycle(rng.integers(4, size=(7, height, width, 3), dtype=np.uint8))
        with av.open(str(clip), "w") as container:
            stream = container.add_stream(codec, FPS, options)
            stream.codec_context.width, stream.codec_context.height = width, height
            for _, frame in islice(Recording.open([source]).sample(FPS), CLIP_S * FPS):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(scale(frame).clip(max=251) + next(noises))))
            container.mux(stream.encode())
    with av.open(str(path), "w") as container:
        for start_s in range(0, seconds, CLIP_S):
            with av.open(str(clip)) as part:
                original = part.streams.video[0]
                stream = container.streams[0] if start_s else container.add_stream_from_template(original)
                if not start_s and path.suffix == ".avi":
                    stream.time_base = original.time_base
                for packet in (each for each in part.demux(original) if each.size):
                    shift = round(start_s / original.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    container.mux(packet)
    return path


def briefly_trained(folder: Path, **segmenter: object) -> Path:
    """Return a workspace whose segmenter has the default size. How well they learned does not change their speed."""
    simulate_cohort(folder, surgeons=4, cases_per_surgeon=4, duration_s=2 * CLIP_S)
    brief = {"segmenter": {"schedule": {"epochs": 6}, **segmenter}, "split.folds": 2}
    set_params(folder / "params.yaml", brief)
    run_python("-m", "dvc", "repro", "--quiet", cwd=folder)
    return folder


def first_video(workspace: Path) -> Path:
    return min(path for path in (workspace / "data/raw").rglob("*") if path.suffix in (".mp4", ".avi", ".mkv"))
