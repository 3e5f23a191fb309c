import io

import pandas as pd
import pytest

from surgest.ops.mlflow.registry import case_key
from surgest.storage.hashing import hash_paths
from surgest.workspace.paths import Workspace

pytestmark = pytest.mark.slow


def holding(root, *needles):
    def text_of(path):
        content = path.read_bytes()
        return (
            pd.read_parquet(io.BytesIO(content)).astype(str).to_csv().encode()
            if content[:4] == b"PAR1" and b"vector" not in content
            else content
        )

    files = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return [
        path for path in files for text in [text_of(path) + bytes(path)] if any(needle in text for needle in needles)
    ]


def test_a_withdrawn_case_is_in_no_file_and_the_rest_are_not_decoded_again(audited, tmp_path):
    study = audited.copy_into(tmp_path)
    workspace = Workspace(study.root)
    study.run("dvc", "remote", "add", "store", tmp_path / "store")
    video = pd.read_parquet(workspace.videos).set_index("case_id").loc["sim-02-03"]
    footage = (workspace.raw / "videos/sim-02-03.mp4").read_bytes()[-5000:]
    traces = [b"sim-02-03", case_key("sim-02-03").encode(), video["content_hash"].encode(), footage]
    assert {path.relative_to(study.root).parts[0] for path in holding(study.root, *traces)} >= {
        ".dvc",
        ".surgest",
        "data",
        "mlruns",
        "reports",
    }
    raw, folds = hash_paths(workspace.raw), pd.read_parquet(workspace.cases).set_index("case_id")["fold"]

    assert "add --yes" in study.run("surgest", "withdraw", "sim-02-03", status=1)
    assert hash_paths(workspace.raw) == raw
    printed = study.run("surgest", "withdraw", "sim-02-03", "--yes")
    assert all(f"surgest-{name} version 1" in printed for name in ("frame", "segmenter", "live", "style", "outcome"))
    assert f"the DVC remote store {tmp_path / 'store'}" in printed
    assert holding(study.root, *traces) == []
    others = (workspace.raw / "videos/sim-02-02.mp4").read_bytes()[-5000:]
    assert holding(study.root / ".dvc/cache", others)
    assert len(holding(workspace.cache / "videos", b"footage_hash")) == len(folds) - 1

    encodings = {path: path.stat().st_mtime_ns for path in workspace.encoding_cache.glob("*/*")}
    study.repro("encode")
    assert {path: path.stat().st_mtime_ns for path in workspace.encoding_cache.glob("*/*")} == encodings
    assert pd.read_parquet(workspace.cases).set_index("case_id")["fold"].equals(folds.drop("sim-02-03"))
