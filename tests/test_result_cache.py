import shutil

from surgest.experiments.cache import trained_once
from surgest.workspace.paths import Workspace


def test_a_finished_fold_comes_back_with_its_folder_unless_its_entry_is_damaged(tmp_path):
    workspace, folder, runs = Workspace(tmp_path, "stage"), tmp_path / "models/fold", []

    def train():
        (folder / "inner").mkdir(parents=True, exist_ok=True)
        (folder / "inner/weights").write_text("learned")
        runs.append("trained")
        return {"loss": 0.5}

    trained_once(workspace, "key", folder, train)
    shutil.rmtree(tmp_path / "models")
    assert trained_once(workspace, "key", folder, train) == {"loss": 0.5}
    assert ((folder / "inner/weights").read_text(), len(runs)) == ("learned", 1)

    (entry,) = workspace.checkpoints.iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"learned", b"damaged"))
    trained_once(workspace, "key", folder, train)
    assert ((folder / "inner/weights").read_text(), len(runs)) == ("learned", 2)
