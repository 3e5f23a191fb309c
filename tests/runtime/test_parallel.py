import threading
from itertools import islice

from surgest.runtime import parallel


def test_overlapped_work_keeps_its_order_and_stays_in_its_caller_while_every_core_has_one(monkeypatch):
    monkeypatch.setattr(parallel, "cpu_count", lambda: 2)

    def started():
        return parallel.overlapped(lambda item: (item, threading.get_ident()), range(20))

    first, second, own = started(), started(), threading.get_ident()
    alone = list(islice(first, 4))
    next(second)
    beside = list(islice(first, 8))
    second.close()
    again = list(first)
    assert [item for item, _ in alone + beside + again] == list(range(20))
    assert [each[-1][1] == own for each in (alone, beside, again)] == [False, True, False]
