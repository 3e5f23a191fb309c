"""A video that changes after the cohort was checked is never cached under its old hash."""

import shutil
from importlib import import_module

import numpy as np
import pytest
from builders import numbered_video, write

from surgest import InputError, init_workspace
from surgest.core.timeline import WHOLE_RECORDING
from surgest.encoders.cache import CachedEncoders
from surgest.encoders.flow import FlowEncoder
from surgest.video.recording import Recording
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.encodings import encode_case

FLOW = FlowEncoder()


@pytest.fixture
def workspace(tmp_path):
    root = init_workspace(tmp_path / "study")
    for name, first in (("a", 0), ("b", 40)):
        numbered_video(root / f"data/raw/{name}.mp4", first=first)
    write(root / "data/raw/cases.csv", "case_id,site,surgeon,video\na,north,A,a.mp4\nb,north,B,b.mp4\n")
    numbered_video(tmp_path / "other.mp4", first=7)
    own = Workspace(root)
    for stage in ("settings", "phases", "cohort"):
        import_module(f"surgest.stages.{stage}").run(own)
    return own


@pytest.mark.parametrize("when", ["before", "while it is decoded"])
def test_it_is_refused_and_the_original_is_encoded_once_it_is_back(workspace, tmp_path, monkeypatch, when):
    video, original = workspace.raw / "a.mp4", shutil.copy(workspace.raw / "a.mp4", tmp_path)
    right = CachedEncoders([FLOW], 5, tmp_path).encode(Recording.open([video]), "a", WHOLE_RECORDING)[FLOW]
    sample = Recording.sample_at_rates

    def swapped(*given):
        shutil.copy(tmp_path / "other.mp4", video)
        yield from sample(*given)
        shutil.copy(original, video)

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"a\.mp4: has changed"):
        if when == "before":
            shutil.copy(tmp_path / "other.mp4", video)
        else:
            patch.setattr(Recording, "sample_at_rates", swapped)
        encode_case(workspace, [FLOW], "a")
    assert not list(workspace.encoding_cache.glob("*/*"))

    shutil.copy(original, video)
    assert np.array_equal(encode_case(workspace, [FLOW], "a")[0].vectors, right.vectors)
