"""Progress bars, and the one place where work fans out over cores."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, Literal, TypeVar

from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

from surgest.runtime import fork_server

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_AHEAD = 8
# Each is told a bar's description and how much of it is done, for a page that shows the progress.
progress_listeners: list[Callable[[str, float], object]] = []
_overlapping: set[object] = set()


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Return the items with a bar on standard error, which shows after a second. In a log it is redrawn seldom."""
    interval_s = 0.2 if sys.stderr.isatty() else 15
    if progress_listeners and total:
        return _told(items, description, total)
    return tqdm(items, desc=description, total=total, delay=1, mininterval=interval_s, maxinterval=interval_s)


def _told(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    for done, item in enumerate(items, start=1):
        yield item
        for listener in progress_listeners if 100 * done // total > 100 * (done - 1) // total else ():
            listener(description, done / total)


def fan_out(
    work: Callable[[Any], Result],
    items: Sequence[Any],
    description: str,
    using: Literal["threads", "processes", "this thread"],
) -> list[Result]:
    """Return the result of `work` on every item, in the items' order."""
    workers = 1 if using == "this thread" else max(1, min(cpu_count(), len(items)))
    if using == "processes" and workers > 1 and fork_server.is_serving():
        return list(progress(_in_forks(work, items, workers), description, len(items)))
    pool = Parallel(workers, backend="loky" if using == "processes" else "threading", return_as="generator")
    return list(progress(pool(delayed(work)(item) for item in items), description, len(items)))


def _in_forks(work: Callable[[Any], Result], items: Sequence[Any], cores: int) -> Iterator[Result]:
    # A fork costs next to nothing, and one more keeps every core busy in the last round.
    workers, idle = cores + bool(len(items) % cores), SimpleQueue[Callable[[Any], Any]]()

    def on_a_worker(item: Any) -> Result:
        run = idle.get()
        try:
            return run(partial(work, item))
        finally:
            idle.put(run)

    # The forks end first, so that an error does not wait for the other jobs.
    with ThreadPoolExecutor(workers) as threads, ExitStack() as forks:
        for _ in range(workers):
            idle.put(run := forks.enter_context(fork_server.forked("worker")))
            run(partial(_limit_threads, max(1, cpu_count() // workers)))
        yield from threads.map(on_a_worker, items)


def _limit_threads(count: int) -> None:
    """Limit the threads of this process's numerical libraries, as joblib does for its own workers."""
    from threadpoolctl import threadpool_limits

    os.environ["OMP_NUM_THREADS"] = str(count)
    threadpool_limits(count)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


def overlapped(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield the results in order. Other threads work while this one draws the next items, a few ahead at most."""
    waiting, cores = deque[Future[Result]](), cpu_count()
    _overlapping.add(caller := object())
    try:
        for item in items:
            # Once every core has a caller, further threads only contend for the interpreter's lock.
            if len(_overlapping) >= cores:
                while waiting:
                    yield waiting.popleft().result()
                yield work(item)
            else:
                waiting.append(_shared_threads().submit(work, item))
                if len(waiting) > min(cores, MAX_AHEAD):
                    yield waiting.popleft().result()
        yield from (each.result() for each in waiting)
    finally:
        _overlapping.remove(caller)


@cache
def _shared_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cpu_count())
