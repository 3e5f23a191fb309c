"""Settings that are written and read again are the same, and hashes of them stay as they were stored."""

import json
from functools import reduce

import pandas as pd
import pytest

from surgest import init_workspace
from surgest.core.settings import Settings
from surgest.encoders.cache import identity
from surgest.encoders.flow import FlowEncoder
from surgest.recognition.frame.settings import FrameSettings
from surgest.recognition.ms_tcn import MsTcnSettings
from surgest.recognition.segmenter.settings import LiveSettings, SegmenterSettings, live_settings
from surgest.stages import best_settings
from surgest.style.settings import StyleSettings
from surgest.training.search_record import BestSettings, Search, Trial
from surgest.training.search_space import changed
from surgest.workspace.params import Params, set_params
from surgest.workspace.paths import Workspace

PROFILES = [
    pytest.param(each, profile, id=f"{each.__name__}-{profile}")
    for each in (SegmenterSettings, FrameSettings, MsTcnSettings, StyleSettings)
    for profile in each.profiles
]


def leaves(settings, path=()):
    for key, value in settings:
        yield from leaves(value, (*path, key)) if isinstance(value, Settings) else [((*path, key), value)]


def saved_and_read(settings):
    return type(settings).model_validate(json.loads(settings.model_dump_json()))


@pytest.mark.parametrize(("settings_type", "profile"), PROFILES)
def test_a_key_that_is_set_back_to_the_classes_default_stays_so(settings_type, profile):
    of_profile = settings_type(profile=profile)
    assert saved_and_read(of_profile) == of_profile
    for path, default in leaves(settings_type()):
        if path not in (("profile",), ("train",)):
            given = reduce(lambda inner, key: {key: inner}, reversed(path), default)
            settings = settings_type(profile=profile, **given)
            assert reduce(getattr, path, settings) == default
            assert saved_and_read(settings) == changed(settings, {}) == settings, path


@pytest.mark.parametrize("profile", SegmenterSettings.profiles)
def test_the_live_model_is_shipped_with_the_settings_that_it_was_scored_with(profile):
    live = live_settings(SegmenterSettings(profile=profile), LiveSettings())
    assert saved_and_read(live) == changed(live, {}) == live
    assert not live.network.gaps


def test_a_stored_model_that_lacks_a_key_still_takes_it_from_its_profile():
    stored = SegmenterSettings(profile="standard").model_dump()
    del stored["decoding"]["balance"], stored["network"]["recurrent"], stored["distillation"]
    assert SegmenterSettings(**stored) == SegmenterSettings(profile="standard")


@pytest.mark.parametrize(
    ("model", "section", "stored"),
    [
        ("segmenter", {}, "7c825b357ea7"),
        ("segmenter", {"profile": "quick"}, "1cdce7a36baf"),
        ("segmenter", {"profile": "quick", "encoders": [{"kind": "edges"}]}, "ae508d493caa"),
        ("frame_model", {"profile": "paper"}, "d302b599efeb"),
        ("ms_tcn", {}, "33774dae0eff"),
        ("style", {}, "af810ae7cd31"),
    ],
)
def test_the_hash_in_a_stored_search_still_matches(model, section, stored):
    assert Params(taxonomy="dissection", **{model: section}).hash_of(model).startswith(stored)


def test_cached_encodings_are_still_found():
    assert "stabilise" not in identity(FlowEncoder())[0]
    assert identity(FlowEncoder(stabilise=True))[0]["stabilise"]


@pytest.mark.parametrize("model", ["segmenter", "frame_model", "ms_tcn"])
def test_a_search_still_holds_once_distillation_is_turned_on(tmp_path, model):
    workspace = Workspace(init_workspace(tmp_path))
    set_params(workspace.params_file, {f"{model}.train": True})
    trials = [Trial(changes={"schedule.epochs": epochs}, figures=[{"score": epochs}]) for epochs in (1, 7)]
    Search(start=workspace.params.hash_of(model), folds=1, trials=trials).write(workspace.search(model))
    workspace.cases.parent.mkdir(parents=True)
    pd.DataFrame({"case_id": ["a"], "holdout": [False]}).to_parquet(workspace.cases)
    for changes, kept in (({"distillation": True}, {"schedule.epochs": 7}), ({"schedule.weight_decay": 0.5}, {})):
        set_params(workspace.params_file, {f"{model}.{key}": value for key, value in changes.items()})
        best_settings.run(Workspace(tmp_path), model)
        assert BestSettings.read(workspace.best_settings(model)).changes == kept
