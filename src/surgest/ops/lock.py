"""One run at a time in a workspace. The system lets go of the lock when its process ends, however that happens."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from surgest.core.errors import InputError
from surgest.workspace.paths import Workspace


@contextmanager
def only_run(workspace: Workspace, what: str, without_dvc: bool = False) -> Iterator[None]:
    """`without_dvc` also takes DVC's own lock, since DVC deletes a stage's outputs before that stage can be refused."""
    if not workspace.params_file.is_file():
        raise InputError(f"{workspace.root.absolute()}: is no workspace, since it has no params.yaml")
    with ExitStack() as held:
        for path in (workspace.lock, workspace.root / ".dvc/tmp/lock")[: 1 + without_dvc]:
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                fcntl.flock(held.enter_context(path.open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                holder = path.read_text() if path == workspace.lock else "dvc"
                raise InputError(f"another run is at work in this workspace ({holder}); wait for it") from None
        workspace.lock.write_text(f"{what}, process {os.getpid()}")
        yield
