"""The entry point: data goes to standard output, all else to standard error, and bad input exits 2."""

import atexit
import logging
import os
import sys
from collections.abc import Sequence
from functools import partial

from surgest.cli.disk_errors import disk_problem
from surgest.cli.parser import build_parser
from surgest.core.errors import InputError
from surgest.runtime import fork_server
from surgest.runtime.extras import PIPELINE_EXTRA
from surgest.runtime.offline import stay_offline
from surgest.storage.bundle_file import refuse_oversized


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
            _end_with_starters()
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


def _end_with_starters() -> None:
    from surgest.runtime.watchdog import end_with_starters

    end_with_starters()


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
