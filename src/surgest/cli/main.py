"""The entry point: data goes to standard output, all else to standard error, and bad input exits 2."""

import atexit
import errno
import logging
import os
import sys
from collections.abc import Sequence
from functools import partial

from surgest.cli.parser import build_parser
from surgest.core.errors import InputError
from surgest.runtime import fork_server
from surgest.runtime.offline import stay_offline
from surgest.runtime.startup import PIPELINE_EXTRA
from surgest.storage.bundle_file import refuse_oversized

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


def main(arguments: Sequence[str] | None = None) -> int:
    stay_offline()
    if arguments is None and sys.argv[1:2] == ["stage"] and fork_server.is_serving():
        return _stage_by_fork(sys.argv[1:])
    options = vars(build_parser().parse_args(arguments))
    logger = logging.getLogger("surgest")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("surgest: %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        if arguments is None and sys.argv[1:2] == ["stage"]:
            from surgest.runtime.watchdog import end_with_starters

            end_with_starters()
        # This comes before the command imports its models, which takes seconds.
        refuse_oversized(options.get("model", "."))
        status = options.pop("run")(**options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would otherwise fail again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except InputError as error:
        logger.error("error: %s", error)
        return 2
    except ModuleNotFoundError as error:
        if error.name not in PIPELINE_EXTRA:
            raise
        logger.error("error: this needs %s; install surgest with its `pipeline` extra", error.name)
        return 2
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if not (problem := disk_problem(error)) and not isinstance(error, OSError):
            raise
        logger.error("error: %s", problem or error)
        return 2
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
    return status or 0


def _stage_by_fork(arguments: list[str]) -> int:
    try:
        with fork_server.forked(" ".join(arguments[1:])) as run:
            return run(partial(_as_a_new_process, arguments))
    except OSError as error:
        print(f"surgest: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _as_a_new_process(arguments: list[str]) -> int:
    """Run a command in a fork, which has the server's log and exit handlers and never reaches Python's own exit."""
    logging.getLogger("surgest").handlers.clear()
    atexit._clear()
    try:
        return main(arguments)
    finally:
        atexit._run_exitfuncs()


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
