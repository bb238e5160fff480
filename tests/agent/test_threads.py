import threading
from itertools import count

import pytest

from featurize.threads import ahead


def test_items_come_in_order_and_then_the_exception():
    def items():
        yield from range(50)
        raise KeyError("lost")

    taken = []
    with pytest.raises(KeyError, match="lost"):
        taken.extend(ahead(ahead(items())))
    assert taken == list(range(50))


def test_leaving_early_ends_the_threads():
    before = set(threading.enumerate())
    items = ahead(ahead(count()))
    next(items)
    started = set(threading.enumerate()) - before
    items.close()
    for thread in started:
        thread.join(30)
    assert len(started) == 2 and not any(thread.is_alive() for thread in started)
