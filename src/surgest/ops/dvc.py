"""What surgest knows of DVC's files. DVC itself is only ever run by the user."""

from surgest.ops.git import committed_text
from surgest.params import read_yaml
from surgest.workspace import Workspace


def raw_data_version(workspace: Workspace) -> str | None:
    """DVC's hash of data/raw, which `dvc repro` records before any stage runs."""
    return read_yaml(workspace.raw_pointer)["outs"][0].get("md5")


def has_committed_data(workspace: Workspace) -> bool:
    """True in a clone of a study whose data has yet to be pulled."""
    return (workspace.root / ".git").exists() and "md5:" in committed_text(workspace.root, "data/raw.dvc")
