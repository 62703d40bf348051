import itertools
import time

import pytest

from w2v_hs.parallel import map_ahead


def test_results_keep_their_order():
    def slowest_first(number):
        time.sleep((20 - number) / 2000)
        return number

    assert list(map_ahead(slowest_first, range(20), threads=3)) == list(range(20))


def test_an_endless_stream_is_read_only_a_little_ahead():
    numbers = itertools.count()
    assert next(map_ahead(str, numbers, threads=2)) == "0"
    assert next(numbers) < 10


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(map_ahead(lambda number: 1 / number, [2, 1, 0], threads=2))
