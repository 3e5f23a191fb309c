"""What a de-identified copy keeps and what it costs, measured on the copies themselves.

    python benchmarks/deidentification.py DATA [PORTRAIT:X,Y,SIZE ...]

DATA holds the folders cholec80 (with theatre.csv), cholect50, laparoscopy and jigsaws. The portrait of Grace Hopper
that matplotlib ships is always spliced in. Any other is given with its face's centre and width in pixels.
"""

import logging
import resource
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import av
import cv2
import matplotlib
import numpy as np
import pandas as pd
from measuring import ENVIRONMENT, row, table
from PIL import Image, ImageDraw, ImageFont

from surgest import InputError, deidentify_videos
from surgest.video.out_of_body import out_of_body_stretches
from surgest.video.recording import Recording

HOPPER = f"{matplotlib.get_data_path()}/sample_data/grace_hopper.jpg:262,225,190"
# In widths of the face; and gains of red, green and blue.
FRAMINGS, SKINS = (
    (0.7, 1, 1.5, 2.5, 9),
    {"as it is": (1, 1, 1), "dark": (0.6, 0.48, 0.4), "flushed": (1.05, 0.85, 0.85)},
)
GREENS = {"tinted": np.diag([0.5, 1.3, 0.8]), "red and green swapped": np.eye(3)[[1, 0, 2]]}
# Place, height as a share of the picture's, colour and opacity.
TEXTS = [
    ((0.02, 0.07), 0.035, (255, 255, 255), 1),
    ((0.3, 0.5), 0.03, (255, 255, 255), 1),
    ((0.15, 0.8), 0.08, (255, 255, 0), 1),
    ((0.3, 0.3), 0.04, (0, 0, 0), 1),
    ((0.3, 0.65), 0.04, (255, 0, 0), 1),
    ((0.3, 0.2), 0.045, (255, 255, 255), 0.4),
]
NAMES = ["DOE, JANE 0048213", "Smith, John", "MRN 4471920", "Maria Kowalczyk 12.03.1961", "J. OKAFOR"]
FONTS = ["Sans", "Sans-Bold", "SansMono", "Serif"]
# A video, the step between the pictures that are taken of it, and the rate at which those are shown.
UNSEEN = [
    ("laparoscopy/haze.mp4", 3, 8),
    ("cholec80/videos/video02.mp4", 3, 1),
    ("cholect50/VID70.mp4", 1, 1),
    ("cholect50/VID73.mp4", 1, 1),
]
RE_ENCODE = """
import av, sys
with av.open(sys.argv[1]) as source, av.open(sys.argv[2], "w") as copy:
    old = source.streams.video[0]
    stream = copy.add_stream("libx264", old.average_rate, {"preset": sys.argv[3]}, width=old.width, height=old.height)
    for frame in source.decode(old):
        frame.pict_type = 0
        copy.mux(stream.encode(frame))
    copy.mux(stream.encode())
"""


def read(path: Path) -> list[np.ndarray]:
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def write(path: Path, pictures: list[np.ndarray], rate_hz: int) -> Path:
    with av.open(str(path), "w") as container:
        height, width = pictures[0].shape[:2]
        stream = container.add_stream("libx264", rate_hz, {"preset": "superfast"}, width=width, height=height)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")))
        container.mux(stream.encode())
    return path


def copied(video: Path) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as out:
        (folder,) = deidentify_videos([video], out, key=KEY)
        return read(folder / "video.mp4")


def shown(pictures: list[np.ndarray]) -> np.ndarray:
    return np.array([picture.max() > 16 for picture in pictures])


def scenes(data: Path) -> dict[str, tuple[list[np.ndarray], int]]:
    """Return pictures and their rate: two clips with every second picture, and single pictures, which are no film."""
    clips = {name: (read(data / f"laparoscopy/{name}.mp4")[:504:2], 12) for name in ("hook", "haze")}
    return clips | {"video02, a picture a second": (read(data / "cholec80/videos/video02.mp4")[120:300], 1)}


def theatre(data: Path) -> None:
    table("Video", "Theatre pictures kept", "Other pictures kept", "Their light kept", "Left out of training")
    listed = pd.read_csv(data / "cholec80/theatre.csv")
    videos = [each for name in ("cholec80/videos", "cholect50", "laparoscopy") for each in (data / name).glob("*.mp4")]
    for video in sorted(videos):
        source, recording = read(video), Recording.open([video])
        times_s = np.arange(len(source)) / recording.parts[0].info.mean_fps
        is_theatre = np.isin(times_s.round(2), listed["start_s"][listed["video"] == video.stem])
        outside = out_of_body_stretches(recording)
        cut = np.array([any(start_s <= each < end_s for start_s, end_s in outside) for each in times_s])
        training = f"{cut[is_theatre].sum()} of theatre, {cut[~is_theatre].sum()} other"
        try:
            kept = shown(copy := copied(video))
        except InputError:
            row(video.stem, "refused", "", "", training)
            continue
        light = np.mean([copy[at].sum() / source[at].sum() for at in np.flatnonzero(kept)[::5]])
        others = f"{kept[~is_theatre].sum()} of {(~is_theatre).sum()} ({kept[~is_theatre].mean():.1%})"
        row(video.stem, f"{kept[is_theatre].sum()} of {is_theatre.sum()}", others, f"{light:.1%}", training)


def faces(portraits: list[str], size: tuple[int, int], gains: tuple[float, ...]) -> list[np.ndarray]:
    pictures = []
    for portrait, framing in product(portraits, FRAMINGS):
        path, _, place = portrait.rpartition(":")
        x, y, width = map(int, place.split(","))
        half = round(framing * width / 2)
        cut = cv2.imread(path)[max(0, y - half) : y + half, max(0, x - half) : x + half, ::-1]
        pictures.append(cv2.resize((cut * gains).clip(0, 255).astype(np.uint8), size, interpolation=cv2.INTER_CUBIC))
    return pictures


def spliced_faces(made: dict, portraits: list[str], scratch: Path) -> None:
    """Count the faces that are kept. Each lasts a second, and is seen through the scope's field."""
    table("Spliced into", "Skin", "Faces with a picture kept")
    for (name, (scene, rate_hz)), (skin, gains) in product(made.items(), SKINS.items()):
        field, pictures, spans = np.max(scene[::20], axis=(0, 3))[..., None] > 40, [], []
        for number, face in enumerate(faces(portraits, scene[0].shape[1::-1], gains)):
            pictures += scene[number % 5 * 4 * rate_hz :][: 4 * rate_hz]
            spans.append(slice(len(pictures), len(pictures) + rate_hz))
            pictures += [np.roll(face, step // 2, axis=1) * field for step in range(rate_hz)]
        kept = shown(copied(write(scratch / "faces.mp4", pictures + scene[: 4 * rate_hz], rate_hz)))
        row(name, skin, f"{sum(kept[each].any() for each in spans)} of {len(spans)}")


def names(made: dict, scratch: Path) -> None:
    table("Burned into", "For", "Names with any pixel left in any picture")
    for (name, (scene, rate_hz)), length_s in product(made.items(), (None, 4, 1)):
        (height, width), left = scene[0].shape[:2], 0
        during = range(3 * rate_hz, (3 + length_s) * rate_hz) if length_s else range(len(scene))
        for texts in (TEXTS[::2], TEXTS[1::2]):
            pictures, inks = scene[: during.stop + 2 * rate_hz], np.zeros((len(texts), height, width), np.uint8)
            for ink, ((x, y), size, colour, opacity) in zip(inks, texts, strict=True):
                place, scale = (round(x * width), round(y * height)), size * height / 22
                cv2.putText(ink, "DOE, JANE 0048213", place, cv2.FONT_HERSHEY_SIMPLEX, scale, 255, 1 + (scale > 0.8))
                share, paint = np.float32(opacity / 255) * ink, np.full_like(scene[0], colour)
                for at in during:
                    pictures[at] = cv2.blendLinear(pictures[at], paint, 1 - share, share)
            copy = copied(write(scratch / "name.mp4", pictures, rate_hz))
            left += sum(any(copy[at][letters].max() > 40 for at in during) for letters in inks > 128)
        row(name, f"{length_s} s" if length_s else "the whole", f"{left} of {len(TEXTS)}")


def random_names(data: Path, scratch: Path) -> None:
    """Show 24 names for a second each, in videos on which no threshold was chosen. Only kept pictures count."""
    table("Burned into", "Colour", "Names with a tenth of their pixels left")
    rng, fonts = np.random.default_rng(0), Path(matplotlib.get_data_path()) / "fonts/ttf"
    for name, step, rate_hz in UNSEEN:
        pictures, added = read(data / name)[::step][-96 * rate_hz :], []
        (height, width), room = pictures[0].shape[:2], len(pictures) // 24
        for number, (_, _, colour, opacity) in enumerate(TEXTS * 4):
            size = max(7, height * rng.uniform(0.025, 0.08)) / 0.73
            font = ImageFont.truetype(fonts / f"DejaVu{rng.choice(FONTS)}.ttf", size)
            place = rng.uniform((0.15, 0.1), (0.35, 0.8)) * (width, height)
            ImageDraw.Draw(image := Image.new("L", (width, height))).text(tuple(place), rng.choice(NAMES), 255, font)
            ink, during = np.array(image), range(number * room, number * room + rate_hz)
            share, paint = np.float32(opacity / 255) * ink, np.full_like(pictures[0], colour)
            for at in during:
                pictures[at] = cv2.blendLinear(pictures[at], paint, 1 - share, share)
            added.append((f"{colour} at {opacity:.0%}", ink > 128, during))
        copy, left = copied(write(scratch / "name.mp4", pictures, rate_hz)), {}
        for colour, letters, during in added:
            if shown([copy[at] for at in during]).any():
                shares = [np.mean(copy[at][letters].max(axis=1) > 16) for at in during]
                left.setdefault(colour, []).append(max(shares) > 0.1)
        for colour, are_left in left.items():
            row(name, colour, f"{sum(are_left)} of {len(are_left)}")


def fluorescence(made: dict, scratch: Path) -> None:
    table("Middle third of", "Made green", "Kept in the copy", "Left out of training")
    for (name, (scene, rate_hz)), (kind, mixing) in product(made.items(), GREENS.items()):
        third, pictures = slice(len(scene) // 3, 2 * len(scene) // 3), list(scene)
        pictures[third] = [cv2.transform(each, mixing) for each in scene[third]]
        video = write(scratch / "green.mp4", pictures, rate_hz)
        cut_s = sum(end_s - start_s for start_s, end_s in out_of_body_stretches(Recording.open([video])))
        row(name, kind, f"{shown(copied(video))[third].mean():.0%}", f"{cut_s:g} s")


def bench_video(data: Path) -> None:
    refused, videos = 0, sorted((data / "jigsaws").rglob("*.mp4"))[::10]
    for video in videos:
        try:
            copied(video)
        except InputError as error:
            refused += "--keep-times" in str(error)
    print(f"\nBench videos refused: {refused} of {len(videos)}")


def cost(data: Path, scratch: Path) -> None:
    """Time whole processes on the processor, which other work disturbs less than it does the time on the clock."""

    def seconds(*command: str | Path) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, check=True, capture_output=True, env=ENVIRONMENT)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])

    table("Video", "surgest deidentify", "x264, default preset", "x264, superfast")
    hook = data / "laparoscopy/hook.mp4"
    large = write(scratch / "1080p.mp4", [cv2.resize(each, (1920, 1080)) for each in read(hook)[:100]], 25)
    for video in (*sorted((data / "cholec80/videos").glob("*.mp4")), hook, large):
        copy_s = seconds(sys.executable, "-m", "surgest", "deidentify", video, "--out", scratch / "cost", "--key", KEY)
        plain_s = [
            seconds(sys.executable, "-c", RE_ENCODE, video, scratch / "plain.mp4", each)
            for each in ("medium", "superfast")
        ]
        row(video.stem, f"{copy_s:.1f} s", *(f"{each:.1f} s (ratio {copy_s / each:.1f})" for each in plain_s))


if __name__ == "__main__":
    logging.disable(logging.INFO)
    with tempfile.TemporaryDirectory() as name:
        root, temporary = Path(sys.argv[1]), Path(name)
        (KEY := temporary / "key").write_text("0123456789abcdef" * 2)
        theatre(root)
        spliced_faces(made := scenes(root), [HOPPER, *sys.argv[2:]], temporary)
        names(made, temporary)
        random_names(root, temporary)
        fluorescence(made, temporary)
        bench_video(root)
        cost(root, temporary)
