import threading

import pytest

from napari_texture_annotate import parallel


def test_answers_come_in_order_with_progress():
    steps = []
    squares = parallel.parallel_map(
        lambda n: n * n, range(50), lambda _, done, total: steps.append(done)
    )
    assert squares == [n * n for n in range(50)]
    assert steps == list(range(51))


def test_work_goes_on_while_the_whole_pool_waits_for_its_caller():
    lock, waiting = threading.Lock(), threading.Semaphore(0)

    def blocked():
        waiting.release()
        with lock:
            pass

    with lock:
        for _ in range(parallel.CPU_COUNT):
            parallel._pool.submit(blocked)
            waiting.acquire()
        assert parallel.parallel_map(abs, [-1, -2, -3]) == [1, 2, 3]


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel.parallel_map(lambda n: 1 / n, [2, 1, 0, 4])


def test_different_steps_run_together_and_also_inside_a_map():
    def both(n):
        return parallel.together(lambda: n + 1, lambda: -n)

    assert both(3) == [4, -3]
    assert parallel.parallel_map(both, range(9)) == [[n + 1, -n] for n in range(9)]
