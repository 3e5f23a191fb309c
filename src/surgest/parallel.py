"""Progress bars, and the one place where work fans out over cores."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeVar

from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """A bar on standard error once work has taken a second. In a log it is redrawn seldom."""
    interval_s = 0.2 if sys.stderr.isatty() else 15
    return tqdm(items, desc=description, total=total, delay=1, mininterval=interval_s, maxinterval=interval_s)


def fan_out(
    work: Callable[[Any], Result],
    items: Sequence[Any],
    description: str,
    using: Literal["threads", "processes", "this thread"],
) -> list[Result]:
    """`work` on every item, with results in the items' order."""
    workers = 1 if using == "this thread" else max(1, min(cpu_count(), len(items)))
    pool = Parallel(workers, backend="loky" if using == "processes" else "threading", return_as="generator")
    return list(progress(pool(delayed(work)(item) for item in items), description, len(items)))
