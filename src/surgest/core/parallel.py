"""Progress bars, and the one place where work fans out over cores."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, Literal, TypeVar

from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_AHEAD = 8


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


def overlapped(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. Other threads work while this one draws the next items, a few ahead at most."""
    waiting: deque[Future[Result]] = deque()
    for item in items:
        waiting.append(_shared_threads().submit(work, item))
        if len(waiting) > min(cpu_count(), MAX_AHEAD):
            yield waiting.popleft().result()
    yield from (each.result() for each in waiting)


@cache
def _shared_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cpu_count())
