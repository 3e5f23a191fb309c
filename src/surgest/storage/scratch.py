"""Private scratch folders beside their output, and putting a finished folder in place."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = ".surgest-scratch-"


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Only this user can read it. Those that killed runs left in `parent` are removed first.

    The system's temporary folder would be on another disk, which may not be meant for patients' data.
    """
    made = [each for each in (parent, *parent.parents) if not each.exists()]
    parent.mkdir(parents=True, exist_ok=True)
    with locked(parent):
        for left in parent.glob(f"{PREFIX}*"):
            with suppress(OSError), locked(left, wait=False):
                shutil.rmtree(left)
        folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
        (held := locked(folder)).__enter__()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        held.__exit__(None, None, None)
        # A run that wrote nothing leaves nothing.
        with suppress(OSError):
            for each in made:
                each.rmdir()


def is_scratch(path: Path) -> bool:
    return path.name.startswith(PREFIX)


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """Against other runs and threads. The system frees the lock when a run is killed."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        # Some shares cannot lock a folder. Work must go on there, but nothing is then taken for abandoned.
        except OSError:
            if not wait:
                raise
        yield
    finally:
        os.close(descriptor)


def put_in_place(new: Path, folder: Path, replaced: tuple[str, ...] | None = None) -> None:
    """`new`, in a scratch folder on the same disk, becomes `folder`, which is never seen half written.

    Permissions stay as they were. With `replaced`, an entry of the old folder that has none of these names is kept.
    """
    if not (folder := folder.resolve()).exists():
        new.rename(folder)
        return
    for old in (folder, *folder.rglob("*")):
        if (own := new / old.relative_to(folder)).exists() and own.is_dir() == old.is_dir():
            keep_permissions(old, own)
    kept = [each for each in folder.iterdir() if replaced is not None and each.name not in replaced]
    for each in kept:
        if each.is_dir() and not each.is_symlink():
            shutil.copytree(each, new / each.name, symlinks=True)
        else:
            shutil.copy2(each, new / each.name, follow_symlinks=False)
    folder.rename(earlier := new.with_name(f"{new.name}.earlier"))
    try:
        new.rename(folder)
    except BaseException:
        earlier.rename(folder)
        raise
    shutil.rmtree(earlier, ignore_errors=True)


def keep_permissions(old: Path, new: Path) -> None:
    """The mode, the access control list, and the owner and group as far as this user may set them."""
    status = old.stat()
    for owner in (-1, status.st_uid):
        with suppress(OSError):
            os.chown(new, owner, status.st_gid)
    # Some drives have no permissions.
    with suppress(OSError):
        shutil.copymode(old, new)
        for name in filter(lambda name: "acl" in name, os.listxattr(old)):
            os.setxattr(new, name, os.getxattr(old, name))
