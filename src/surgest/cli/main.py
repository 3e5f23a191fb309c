"""The entry point: data goes to standard output, all else to standard error, and bad input exits 2."""

import logging
import os
import sys
from collections.abc import Sequence

from surgest.cli.parser import build_parser
from surgest.core.errors import InputError
from surgest.core.extras import PIPELINE_EXTRA
from surgest.core.offline import stay_offline


def main(arguments: Sequence[str] | None = None) -> int:
    stay_offline()
    options = vars(build_parser().parse_args(arguments))
    logger = logging.getLogger("surgest")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("surgest: %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        status = options.pop("run")(**options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would otherwise fail again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        logger.error("error: %s", error)
        return 2
    except ModuleNotFoundError as error:
        if error.name not in PIPELINE_EXTRA:
            raise
        logger.error("error: this needs %s; install surgest with its `pipeline` extra", error.name)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
    return status or 0
