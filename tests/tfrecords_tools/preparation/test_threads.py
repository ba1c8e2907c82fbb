import itertools
import time

import pytest

from tfrecords_tools.preparation.threads import in_threads


def test_results_keep_their_order_and_an_endless_input_is_read_only_a_little_ahead():
    def slow_when_odd(number):
        time.sleep(0.01 * (number % 2))
        return -number

    numbers = itertools.count()
    assert list(itertools.islice(in_threads(slow_when_odd, numbers), 20)) == [*range(0, -20, -1)]
    assert next(numbers) < 30


def test_an_error_in_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(in_threads(lambda number: 1 / number, [3, 2, 1, 0]))
