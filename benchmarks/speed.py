"""Each speed beside its yardstick. Run as `python benchmarks/speed.py [WORKSPACE...]`.

Videos are analysed with each workspace's models, and made from the first one's first video. With none given, two
simulated ones are made: one that reads flow and edges, and one that reads the image model too. If JIGSAWS_AVI names
one of that data set's original files, twenty copies of it are analysed as well. `analyze` is timed by the processor.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import ruptures
import torch
from footage import briefly_trained, first_video, write_footage
from measuring import row, run_python, table
from memory import write_probabilities
from transformers import TimesformerConfig, TimesformerModel

from surgest import Gesture, Taxonomy, Timeline, feature_table
from surgest.encoders.image_model import RESNET
from surgest.recognition.change_points import PAPER_PENALTY, find_cuts, median_gamma
from surgest.recognition.segmenter.config import SegmenterConfig
from surgest.recognition.segmenter.settings import DEFAULT_ENCODERS
from surgest.runtime.parallel import overlapped

VIDEO_ENCODERS = [each.model_dump(mode="json") for each in DEFAULT_ENCODERS if each.source == "video"]
SHORT_S, SHORT_VIDEOS, LONG_S, RATE_HZ = 120, 20, 900, 5
# Many files take a core each, and one file takes FFmpeg's threads.
DECODE = """
import os, sys, av
from concurrent.futures import ThreadPoolExecutor
def decode(path):
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO" if len(sys.argv) == 2 else "NONE"
        for _ in container.decode(video=0):
            pass
list(ThreadPoolExecutor(os.cpu_count()).map(decode, sys.argv[1:]))
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def analysis(name: str, videos: list[Path], workspaces: list[Path], tries: int) -> float:
    """Print each workspace's row, and return the first one's seconds. Of several tries, the middle ratio counts."""
    times_s, out = [], videos[0].parent / "out"
    for workspace in workspaces:
        encoders = SegmenterConfig.read(workspace / "models/segmenter/config.json").settings.encoders
        analyze = ("-m", "surgest", "analyze", *videos, "--model", workspace, "--out", out)
        pairs = [(run_python("-c", DECODE, *videos).processor_s, run_python(*analyze)) for _ in range(tries)]
        decoding, run = sorted(pairs, key=lambda pair: pair[1].processor_s / pair[0])[tries // 2]
        work = f"`analyze`, {name}, {' and '.join(getattr(each, 'model', each.kind) for each in encoders)}"
        row(
            work,
            f"{run.processor_s:.1f} s, {run.peak_mb:.0f} MB",
            f"decoding: {decoding:.1f} s",
            f"{run.processor_s / decoding:.2f}",
        )
        times_s.append(run.seconds)
    return times_s[0]


@torch.inference_mode()
def against_timesformer(ours_s: float) -> None:
    model = TimesformerModel(TimesformerConfig(image_size=448, num_frames=16)).eval()
    theirs_s = seconds(lambda: model(torch.rand(1, 16, 3, 448, 448))) / 16
    row(
        "The first of those, for each sample",
        f"{1000 * ours_s:.1f} ms",
        f"TimeSformer-HR: {1000 * theirs_s:.0f} ms",
        f"1/{theirs_s / ours_s:.0f}",
    )


def image_encoder() -> None:
    batches = np.random.default_rng(0).integers(256, size=(20, 32, RESNET.height, RESNET.width, 3), dtype=np.uint8)
    eager, encoder = RESNET.load_backbone(), RESNET.load(5)

    @torch.inference_mode()
    def plain() -> object:
        return [eager(eager.pixels(batch[None])) for batch in batches]

    def ours() -> object:
        return list(overlapped(lambda batch: encoder(batch, None), batches))

    plain_s, ours_s = (min(seconds(work) for _ in range(3)) for work in (plain, ours))
    row("ResNet-18, 640 pictures", f"{ours_s:.2f} s", f"eager float32: {plain_s:.2f} s", f"1/{plain_s / ours_s:.1f}")


def change_points(folder: Path) -> None:
    values = write_probabilities(folder / "p.csv", 600, 0)
    gamma, ours, theirs = median_gamma(values), set[int](), set[int]()
    pelt = ruptures.Pelt("rbf", jump=1, params={"gamma": gamma})
    ours_s = seconds(lambda: ours.update(find_cuts(values, PAPER_PENALTY, gamma)))
    pelt_s = seconds(lambda: theirs.update(pelt.fit(values).predict(PAPER_PENALTY)[:-1]))
    same = f"{len(ours & theirs)} of {len(ours | theirs)} cuts the same"
    row(
        "Change points, 10 minutes",
        f"{1000 * ours_s:.0f} ms; {same}",
        f"`ruptures.Pelt`: {pelt_s:.1f} s",
        f"1/{pelt_s / ours_s:.0f}",
    )


def features() -> None:
    rng, taxonomy = np.random.default_rng(0), Taxonomy.named("dissection")

    def timeline() -> Timeline:
        edges_s = rng.uniform(0.5, 4, 271).cumsum().tolist()
        return Timeline(map(Gesture, edges_s[:-1], edges_s[1:], rng.choice(taxonomy.gestures, 270).tolist()))

    timelines = {str(index): timeline() for index in range(1000)}
    row("Features, 1,000 cases of 270 gestures", f"{seconds(lambda: feature_table(timelines, taxonomy)):.1f} s", "", "")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        given = [Path(each).absolute() for each in sys.argv[1:]]
        workspaces = given or [
            briefly_trained(folder / str(count), self_configuring=False, encoders=VIDEO_ENCODERS[:count])
            for count in (2, 3)
        ]
        short = write_footage(first_video(workspaces[0]), folder / "short.avi", SHORT_S)
        shorts = [shutil.copyfile(short, folder / f"{index}.avi") for index in range(SHORT_VIDEOS)]
        long = write_footage(first_video(workspaces[0]), folder / "long.mp4", LONG_S)
        table("Work", "Measured", "Beside", "Ratio")
        ours_s = analysis(f"{SHORT_VIDEOS} AVI files of 640x480", shorts, workspaces, tries=3)
        against_timesformer(ours_s / (SHORT_VIDEOS * SHORT_S * RATE_HZ))
        if original := os.environ.get("JIGSAWS_AVI"):
            copies = [shutil.copyfile(original, folder / f"copy-{index}.avi") for index in range(SHORT_VIDEOS)]
            analysis(f"{SHORT_VIDEOS} copies of a JIGSAWS file", copies, workspaces, tries=3)
        analysis(f"{LONG_S // 60} minutes of 1080p H.264", [long], workspaces, tries=1)
        image_encoder()
        change_points(folder)
        features()
        for name, arguments in {"surgest --help": (), "dvc repro": ("--quiet",)}.items():
            time_s = min(run_python("-m", *name.split(), *arguments, cwd=workspaces[-1]).seconds for _ in range(3))
            row(f"`{name}`, with nothing to do", f"{time_s:.2f} s", "", "")


if __name__ == "__main__":
    main()
