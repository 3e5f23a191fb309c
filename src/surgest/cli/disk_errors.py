"""Telling a disk that is full or read-only from a bug, whichever library's error reports it."""

import errno
import os

_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)
# Libraries in other languages, and wrappers such as MLflow's and DVC's, pass on only the words.
SIGNS = {
    **{os.strerror(number): os.strerror(number) for number in _ERRNOS},
    "database or disk is full": os.strerror(errno.ENOSPC),
    "attempt to write a readonly database": "A database is read-only",
    "unable to open database file": "A database cannot be opened",
    "disk I/O error": "A database cannot be written",
    # PyTorch says this.
    "file write failed": "A file cannot be written",
}


def disk_problem(error: BaseException | None) -> str | None:
    """Return a message if this error, or one that led to it, came from the disk."""
    seen: list[BaseException] = []
    while error and error not in seen:
        seen.append(error)
        error = error.__cause__ or error.__context__
    for earlier in reversed(seen):
        if cause := next((cause for sign, cause in SIGNS.items() if sign in str(earlier)), None):
            place = f"{earlier.filename}: " if isinstance(earlier, OSError) and earlier.filename else ""
            return f"{place}{cause}. See that the disk has room and that you have access to the folder, and try again."
    return None
