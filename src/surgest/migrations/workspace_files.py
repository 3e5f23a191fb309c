"""Where earlier releases left things in a workspace: cache entries, the registry, and the templates."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

# The first release keyed its caches by a hash of its code, which Python printed in one of two ways.
FIRST_ENCODING_CODE = (
    "f61622fc0c00c275e20d0a7d6bcc74ced384cb6de8d2764d356dbc50358e3187",
    "c48d5bdde0134eff2b5aeb28730ad9c32d1511c871d18cb7caac954a360eb882",
)
FIRST_PROBING_CODE = (
    "ad3631d688ef235e60d46892a931d597c117693f1b4f0258254ffa5063f9d734",
    "53dcafef6284061dafa92542eda28dc45212a0628b1d2508c2e655c733875f23",
)
# The stage `phase_data` wrote these results of single cases, which stay behind an upgrade.
FORMER_OUTPUTS = ("data/phases/labels", "data/phases/encodings", "data/phases/digests")


def encoding_versions(versions: object) -> tuple[object, ...]:
    """Return the versions of an encoder and of sampling, and then whatever else stands for them in a cache's keys."""
    return versions, *(FIRST_ENCODING_CODE if versions == [1, 1] else ())


def probing_versions(version: int) -> tuple[object, ...]:
    """Return the version of probing, and then whatever else stands for it in a cache's keys."""
    return version, *(FIRST_PROBING_CODE if version == 1 else ())


def unrecorded_template(name: str) -> str:
    """Return the template of this file in the first release, whose workspaces have no record of their templates."""
    return (Path(__file__).parent / f"first_templates/{name.lstrip('.')}.txt").read_text("utf-8")


def stray_registry(database: Path) -> Path | None:
    """Return the file that was written in place of this workspace's MLflow database, if there is one.

    SQLAlchemy 2.0 was given an encoded path, so that the workspace `my study` had its store in `my%20study`.
    """
    if (stray := Path(quote(str(database)))) == database or not stray.is_file() or not database.is_file():
        return None
    # Such a workspace has a database with no tables. One that has none may be a new workspace in the same place.
    with closing(sqlite3.connect(database)) as connection:
        return None if connection.execute("SELECT 1 FROM sqlite_master").fetchone() else stray
