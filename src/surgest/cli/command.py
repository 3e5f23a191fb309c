"""How a command is declared and how it prints, with the options that commands of several subjects share."""

import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

PRINTED_ROWS = 200
# It adds an argument to a parser, or to one of its groups.
Option = Callable[[Any], object]
# It takes the options that were given as keywords, and may return the exit status. Its docstring is its help.
Run = Callable[..., int | None]


class Command(NamedTuple):
    name: str
    run: Run
    options: tuple[Option, ...]


def command(name: str, *options: Option) -> Callable[[Run], Command]:
    """Return a decorator that makes a command of a function. It must then be listed in parser.py."""
    return lambda run: Command(name, run, options)


def option(name: str, metavar: str | tuple[str, ...] | None, text: str, **settings: Any) -> Option:
    """Return an option or a positional argument that takes a value. `settings` are those of `add_argument`."""
    return lambda parser: parser.add_argument(name, metavar=metavar, help=text, **settings)


def switch(name: str, text: str, **settings: Any) -> Option:
    """Return an option that takes no value."""
    return lambda parser: parser.add_argument(name, help=text, **{"action": "store_true"} | settings)


def either(*options: Option) -> Option:
    """Return these options as a group, of which only one may be given."""

    def add(parser: ArgumentParser) -> None:
        group = parser.add_mutually_exclusive_group()
        for add_option in options:
            add_option(group)

    return add


OUT = option("--out", "DIR", "the folder to write", type=Path, required=True)
SEED = option("--seed", None, "default 0", type=int)
KEY = option("--key", "FILE", "of the pseudonyms (default: one that is made for this user)", type=Path)
WAIVE_PRIVACY = option("--waive", ("GATE", "REASON"), "go ahead though `privacy` refuses", nargs=2, action="append")


def print_text(text: str) -> None:
    """Write to standard output in UTF-8 whatever the locale, since the other commands read that."""
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))


def print_table(table: "pd.DataFrame") -> None:
    """Write a table to standard output as CSV."""
    from surgest.storage.user_files.sheets import to_csv

    # A wide table's text would take several times the memory of its numbers.
    for start in range(0, max(1, len(table)), PRINTED_ROWS):
        print_text(to_csv(table.iloc[start : start + PRINTED_ROWS], header=not start))
