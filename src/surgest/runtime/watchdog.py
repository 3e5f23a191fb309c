"""Ending work when what started it has ended. Neither make nor DVC does that when it is killed."""

import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import psutil

SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish")
MAKE = ("make", "gmake")
POLL_S = 0.2
CLEAN_UP_S = 2


def end_with_starters() -> None:
    """Have this process, with all below it, end when the DVC or the make that started it does."""

    def watch() -> None:
        while all(map(_is_alive, starters)):
            time.sleep(POLL_S)
        _kill(psutil.Process().children(recursive=True))
        os._exit(1)

    if starters := _starters():
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def watching_over(pid: int) -> Iterator[None]:
    """Have a child, with all below it, end if this process does meanwhile, or the make that started it.

    It takes a process of its own, since a killed one runs no code.
    """
    child, watched = psutil.Process(pid), [psutil.Process(), *_starters()]
    if not (watchdog := os.fork()):
        try:
            # A signal to the whole group must leave it time for its work.
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            while all(map(_is_alive, [child, *watched])):
                time.sleep(POLL_S)
            _stop(child)
        finally:
            os._exit(0)
    try:
        yield
    finally:
        os.kill(watchdog, signal.SIGKILL)
        os.waitpid(watchdog, 0)


def _starters() -> list[psutil.Process]:
    """Return the DVC and the makes that started this process. A shell may end before its run, and does not count."""
    starters, by_dvc = [], "DVC_ROOT" in os.environ
    with suppress(psutil.Error):
        for parent in (each for each in psutil.Process().parents() if each.name() not in SHELLS):
            if not by_dvc and parent.name() not in MAKE:
                break
            starters.append(parent)
            by_dvc = False
    return starters


def _stop(process: psutil.Process) -> None:
    """Stop a process and all below it, at first as by Ctrl+C, on which DVC lets go of its locks.

    DVC ignores Ctrl+C while a stage runs, so its children go before it.
    """
    with suppress(psutil.NoSuchProcess):
        _kill(process.children(recursive=True))
        process.send_signal(signal.SIGINT)
        deadline_s = time.monotonic() + CLEAN_UP_S
        while _is_alive(process) and time.monotonic() < deadline_s:
            time.sleep(POLL_S)
        _kill([*process.children(recursive=True), process])


def _kill(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
