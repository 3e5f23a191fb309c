"""One run at a time in a workspace. The system lets go of the lock when its process ends, however that happens."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from surgest.errors import InputError
from surgest.workspace import Workspace


@contextmanager
def only_run(workspace: Workspace, what: str) -> Iterator[None]:
    if not workspace.params_file.is_file():
        raise InputError(f"{workspace.root.absolute()}: is no workspace, since it has no params.yaml")
    workspace.lock.parent.mkdir(exist_ok=True)
    with workspace.lock.open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another run is at work in this workspace ({workspace.lock.read_text()}); wait for it"
            ) from None
        file.truncate(0)
        file.write(f"{what}, process {os.getpid()}")
        file.flush()
        yield
