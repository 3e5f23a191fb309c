"""Small inputs with known truth."""

from fractions import Fraction

import av
import numpy as np
import pandas as pd

from surgest import Gesture, Probabilities, Timeline
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.settings import Outcome

BARS = 8


def timeline(*gestures):
    return Timeline(Gesture(*gesture) for gesture in gestures)


def in_a_row(labels, seconds=1.0):
    return timeline(*((index * seconds, (index + 1) * seconds, label) for index, label in enumerate(labels)))


def triples(gestures):
    return [(round(each.start_s, 6), round(each.end_s, 6), each.label) for each in gestures]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def numbered_picture(number):
    """Vertical bars that spell a number in binary, lowest bit on the left."""
    bits = (number >> np.arange(BARS)) & 1
    return np.tile(np.repeat(30 + 200 * bits, 16).astype(np.uint8)[None, :, None], (64, 1, 3))


def number_in(picture):
    width = picture.shape[1] / BARS
    return sum(int(picture[:, int((bit + 0.5) * width)].mean() > 128) << bit for bit in range(BARS))


def write_video(path, pictures, fps=25, codec="libx264", rotation=0, stamps=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        height, width = pictures[0].shape[:2]
        stream = container.add_stream(codec, Fraction(fps), width=width, height=height, pix_fmt="yuv420p")
        if rotation:
            stream.set_display_rotation(rotation)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts = index if stamps is None else stamps[index]
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def numbered_video(path, seconds=4, fps=25, first=0, **options):
    return write_video(path, [numbered_picture(first + n) for n in range(round(seconds * fps))], fps, **options)


def noisy_probabilities(seed, n_samples, n_labels=6, mean_length=10, noise=1.0):
    """Probabilities at 5 Hz, and the timeline behind them."""
    rng = np.random.default_rng(seed)
    edges = np.cumsum([0, *(3 + rng.poisson(mean_length - 3, n_samples))])
    edges = np.append(edges[edges < n_samples - 2], n_samples)
    indices = np.cumsum(rng.integers(1, n_labels, len(edges) - 1)) % n_labels
    logits = 3 * np.eye(n_labels)[np.repeat(indices, np.diff(edges))] + rng.normal(0, noise, (n_samples, n_labels))
    values = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    labels = tuple("abcdefghij"[:n_labels])
    truth = timeline(*zip(edges[:-1] / 5, edges[1:] / 5, (labels[index] for index in indices), strict=True))
    return Probabilities.on_grid(np.arange(n_samples), values, labels, 5), truth


def noise_table(seed, features=200, surgeons=20, cases=138, sites=1):
    """Cases of random surgeons with random features, of which `f0` is taken for the length."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"case {index:03d}" for index in range(cases)], name="case_id")
    surgeon = rng.permutation(cases) % surgeons
    people = pd.DataFrame({"site": [f"site {each % sites}" for each in surgeon], "surgeon": surgeon.astype(str)}, ids)
    return people, pd.DataFrame(rng.normal(size=(cases, features)), ids).add_prefix("f")


def study_data(people, features, values, better="higher", covariates=None):
    values = pd.Series(np.asarray(values, float), people.index, name="outcome")
    outcome = Outcome(kind="binary" if values.nunique() <= 2 else "continuous", better=better)
    cluster = people["surgeon"].where(people["surgeon"] != "", people.index.to_series())
    cases = people.assign(cluster=cluster, operation=people.index, simulated=True)
    covariates = pd.DataFrame(covariates or {}, people.index)
    return StudyData.of(values, outcome, cases, features, covariates, "f0" if "f0" in features else None)


def transport_stream(path, n_pictures, first_stamp=0):
    """Write numbered pictures at 25 a second with a key picture every 2 s, and return where each packet begins."""
    with av.open(str(path), "w") as container:
        options = {"x264-params": "keyint=50:scenecut=0"}
        stream = container.add_stream("libx264", 25, options, width=128, height=64)
        for number in range(n_pictures):
            frame = av.VideoFrame.from_ndarray(numbered_picture(number % 256), "rgb24")
            frame.pts = first_stamp + number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    with av.open(str(path)) as container:
        return [packet.pos for packet in container.demux() if packet.size]
