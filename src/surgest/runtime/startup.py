"""Imports that the garbage collector leaves alone."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """Libraries' objects last as long as the process. Searching them for garbage takes a quarter of its start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
