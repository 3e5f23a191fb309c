"""A workspace's results as dvc.lock last recorded them, while a run has emptied them or after one has failed."""

import json
from collections.abc import Collection
from pathlib import Path

from surgest.ops.dvc.files import cache_folder
from surgest.workspace.params import read_yaml
from surgest.workspace.paths import Workspace


def link_recorded_outputs(workspace: Workspace, folder: Path, under: Collection[str]) -> Workspace:
    """Return a workspace whose results are links into DVC's cache, for the outputs that start with one of `under`."""
    store = workspace.root / ".dvc/cache"
    store = (store if store.is_dir() else cache_folder(workspace)).absolute() / "files/md5"
    for stage in read_yaml(workspace.root / "dvc.lock").get("stages", {}).values():
        for out in (each for each in stage.get("outs", ()) if each["path"].startswith(tuple(under))):
            stored = _stored(store, out["md5"])
            is_folder = stored.suffix == ".dir" and stored.exists()
            for entry in json.loads(stored.read_bytes()) if is_folder else [out | {"relpath": ""}]:
                (link := folder / out["path"] / entry["relpath"]).parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(_stored(store, entry["md5"]))
    return workspace.with_results_in(folder)


def _stored(store: Path, md5: str) -> Path:
    return store / md5[:2] / md5[2:]
