"""Which champions go along with the recogniser's."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from builders import write

from surgest.inference import aliased_models as module
from surgest.workspace.paths import Workspace

TAGS = {"crops": "{}", "labels_hash": "a", "files_hash": "x"}
MADE_BY_ANOTHER = {"recogniser": "segmenter", "recogniser_hash": "y"}


@pytest.mark.parametrize(
    ("params", "name", "tags", "goes_along"),
    [
        ("", "surgest-live", {}, True),
        ("", "surgest-live", {"crops": '{"north": null}'}, False),
        ("", "surgest-live", {"labels_hash": "b"}, False),
        ("outcome_model: {train: false}", "surgest-outcome", {"recogniser": "segmenter", "recogniser_hash": "x"}, True),
        ("outcome_model: {train: false}", "surgest-outcome", MADE_BY_ANOTHER, False),
    ],
)
def test_a_champion_that_promotion_does_not_keep_in_step_must_belong(
    tmp_path, monkeypatch, caplog, params, name, tags, goes_along
):
    champions = {"surgest-segmenter": TAGS, name: TAGS | tags}
    versions = {each: SimpleNamespace(name=each, version=1, tags=tagged) for each, tagged in champions.items()}
    registry = Mock(aliased=lambda each, alias: versions.get(each))
    monkeypatch.setattr(module, "Registry", lambda workspace: registry)
    write(tmp_path / "params.yaml", f"taxonomy: dissection\n{params}")
    found = module.aliased_models(Workspace(tmp_path), "champion", tmp_path).config.versions
    assert (name in found, "is left out" in caplog.text) == (goes_along, not goes_along)
