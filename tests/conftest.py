import os
from pathlib import Path
from typing import NamedTuple

import pytest

from surgest.cli.main import main
from surgest.offline import stay_offline

stay_offline()


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def surgest(capsys):
    """Runs a command line in this process."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Done(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("SURGEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SURGEST_DATA names no folder of reference data")
    return Path(folder).resolve()
