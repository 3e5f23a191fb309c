"""Results are held to those that their version gave. Run this file to store the results of a new version.

`reference_encodings/cache` is an encoding cache. Its entries of version 1 were written by the first release.
"""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from surgest import InputError
from surgest.cohort import video_files
from surgest.cohort.video_files import VideoFile, VideoInspector
from surgest.core.timeline import Span
from surgest.encoders import cache
from surgest.encoders.cache import CachedEncoders, identity
from surgest.encoders.edges import EdgeEncoder
from surgest.encoders.flow import FlowEncoder
from surgest.encoders.image_model import ImageModelEncoder
from surgest.encoders.pictures import PictureEncoder, Pictures
from surgest.encoders.video_model import VideoModelEncoder
from surgest.migrations.workspace_files import FIRST_PROBING_CODE
from surgest.storage.checksums import read_checksummed, write_checksummed
from surgest.storage.hashing import hash_values
from surgest.video.crop import Crop
from surgest.video.probe import PROBE_VERSION
from surgest.video.recording import Recording

REFERENCE = Path(__file__).resolve().parent / "reference_encodings"
VIDEO, PROBED = REFERENCE / "video.mp4", REFERENCE / f"probed_{PROBE_VERSION}"
# Narrower number types differ between processors by design.
IMAGE = {"width": 64, "height": 32, "grid": (1, 2), "half_precision": False}
ENCODERS = {
    "flow": FlowEncoder(grids=((1, 2), (3, 4))),
    "stabilised flow": FlowEncoder(grids=((1, 2), (3, 4)), stabilise=True),
    "edges": EdgeEncoder(grid=(2, 3)),
    "stabilised edges": EdgeEncoder(grid=(2, 3), stabilise=True),
    "pictures": PictureEncoder(width=48, height=32),
    "torchvision": ImageModelEncoder(kind="torchvision", model="resnet18", layer="layer1", pretrained=False, **IMAGE),
    "timm": ImageModelEncoder(kind="timm", model="test_resnet", pretrained=False, **IMAGE),
    "huggingface": ImageModelEncoder(kind="huggingface", model="models/dinov2", **IMAGE),
    **{
        family: VideoModelEncoder(model=f"models/{family}", width=32, height=32, clip_samples=4, grid=(2, 2))
        for family in ("timesformer", "videomae", "vivit")
    },
}
# As a share of how much the values vary over time. Processors and builds of FFmpeg round differently.
TOLERANCE = 0.02


def encode(settings, folder, video=VIDEO):
    recording = Recording.open([VIDEO], Crop(x=0.1, y=0, width=0.8, height=0.9))
    recording = replace(recording, parts=(replace(recording.parts[0], path=video),))
    encoded = CachedEncoders([settings], 5, folder).encode(recording, "video", (Span(0.3, 1.5), Span(2, 2.5)))[settings]
    values = encoded.take(np.arange(len(encoded.samples))) if isinstance(encoded, Pictures) else encoded.vectors
    return encoded.samples.tolist(), values.astype(float)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Return a function that reads the reference cache, with no video to decode."""
    monkeypatch.chdir(REFERENCE)
    folder = shutil.copytree(REFERENCE / "cache", tmp_path / "stored")
    return lambda settings: encode(settings, folder, tmp_path / "gone.mp4")


@pytest.mark.parametrize("name", ENCODERS)
def test_an_encoder_gives_what_its_version_gave(tmp_path, stored, name):
    (samples, values), (expected_samples, expected) = encode(ENCODERS[name], tmp_path), stored(ENCODERS[name])
    assert (samples, values.shape) == (expected_samples, expected.shape)
    moved = np.linalg.norm(values - expected) / np.linalg.norm(expected - expected.mean(axis=0))
    assert moved < TOLERANCE, "raise the encoder's version, or SAMPLING_VERSION"


@pytest.mark.parametrize(("owner", "name"), [(FlowEncoder, "version"), (cache, "SAMPLING_VERSION")])
def test_another_version_reuses_nothing(monkeypatch, stored, owner, name):
    before = identity(ENCODERS["flow"])
    monkeypatch.setattr(owner, name, getattr(owner, name) + 1)
    assert identity(ENCODERS["flow"]) != before
    with pytest.raises(InputError, match="no such file"):
        stored(ENCODERS["flow"])


def test_one_encoders_version_leaves_the_others_cached(monkeypatch, stored):
    monkeypatch.setattr(FlowEncoder, "version", FlowEncoder.version + 1)
    assert stored(ENCODERS["timm"])[0] == [2, 3, 4, 5, 6, 7, 10, 11, 12]


def test_probing_gives_what_its_version_gave(tmp_path):
    inspector = VideoInspector(tmp_path)
    assert inspector.inspect(VIDEO) == VideoFile.model_validate_json(read_checksummed(PROBED)), "raise PROBE_VERSION"
    assert inspector.clock(Recording.open([VIDEO]), "video").picture_times() == pytest.approx(np.arange(37) / 12)


@pytest.mark.parametrize("code_hash", FIRST_PROBING_CODE)
def test_what_the_first_release_probed_is_reused_until_the_version_changes(tmp_path, monkeypatch, code_hash):
    (path := tmp_path / "unreadable.mp4").write_text("no video")
    # The key holds the file's inode, so the released entry is filed here as that release filed it.
    status = path.stat()
    key = hash_values((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns), False, code_hash)
    shutil.copy(REFERENCE / "probed_1", tmp_path / key)
    monkeypatch.setattr(video_files, "PROBE_VERSION", 1)
    assert VideoInspector(tmp_path).inspect(path).info.duration_s == pytest.approx(3)
    monkeypatch.setattr(video_files, "PROBE_VERSION", 2)
    with pytest.raises(InputError):
        VideoInspector(tmp_path).inspect(path)


if __name__ == "__main__":
    # Results that are stored already stay as they are.
    os.chdir(REFERENCE)
    for each in ENCODERS.values():
        encode(each, REFERENCE / "cache")
    if not PROBED.exists():
        probed = VideoFile(info=video_files.probe(VIDEO), content_hash=video_files.hash_file(VIDEO))
        write_checksummed(PROBED, probed.model_dump_json().encode())
