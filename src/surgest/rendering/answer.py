"""What a page opens with: its answer in plain words."""

from collections.abc import Sequence
from typing import NamedTuple

INTERVALS = "Brackets hold 95\N{NO-BREAK SPACE}% intervals: the range of values that the data leave plausible."


class Answer(NamedTuple):
    """An answer to a question. Text between backticks is a command. A sentence that names a site is markup."""

    verdict: str
    details: Sequence[str] = ()
    # What the figures should be compared with.
    yardstick: str = ""
    next_step: str = ""
    needs_attention: bool = False
