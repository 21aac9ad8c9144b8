import gc
import threading

import pytest

from napari_texture_annotate import InputError
from napari_texture_annotate.plugin.jobs.runner import Jobs


@pytest.fixture
def jobs(qapp):
    return Jobs()


def test_work_runs_on_a_thread_and_answers_on_the_qt_thread(jobs):
    seen = []
    jobs.start(
        "a", lambda _: threading.get_ident(), lambda one: seen.extend([one, threading.get_ident()])
    )
    jobs.wait()
    assert seen[0] != seen[1] == threading.get_ident()


def test_unfinished_work_is_shown_as_it_was_and_never_piles_up(jobs):
    shown, values, ended = [], [], threading.Event()

    def work(_):
        for number in range(100):
            values.append(number)
            jobs.offer(shown.append, values)
        ended.set()

    jobs.start("a", work)
    ended.wait()
    jobs.wait()
    assert shown == [[0]]


def test_only_the_latest_of_a_burst_runs_and_answers(jobs):
    gate, ran, answers = threading.Event(), [], []

    def work(number):
        gate.wait()
        ran.append(number)
        return number

    for number in range(20):
        jobs.start("a", lambda _, number=number: work(number), answers.append)
    gate.set()
    jobs.wait()
    assert (ran, answers) == ([0, 19], [19])


def test_cancelling_stops_the_work_at_its_next_report(jobs):
    answers = []

    def endless(progress):
        while True:
            progress("Counting", 1, 2)

    jobs.start("a", endless, answers.append)
    jobs.start("b", lambda _: "b", answers.append)
    jobs.cancel("a")
    jobs.wait()
    assert (answers, jobs.active) == (["b"], [])


@pytest.mark.parametrize(
    ("error", "sentence"),
    [
        (InputError("The mask is empty."), "The mask is empty."),
        (RuntimeError("no memory"), "Sorting failed (RuntimeError: no memory)."),
    ],
)
def test_an_error_becomes_a_message_and_the_next_job_runs(jobs, error, sentence):
    heard = []
    jobs.failed.connect(heard.append)

    def fail(progress):
        raise error

    jobs.start("a", fail, heard.append, activity="Sorting")
    jobs.wait()
    jobs.start("a", lambda _: "fine", heard.append)
    jobs.wait()
    assert heard == [sentence, "fine"]


def test_calls_for_soon_are_merged(jobs):
    calls = []

    def call():
        calls.append(1)

    for _ in range(3):
        jobs.soon(call)
    assert not calls
    jobs.wait()
    assert calls == [1]


def test_a_call_pending_at_the_close_is_dropped_whichever_thread_collects(qapp, qtbot):
    jobs, calls = Jobs(), []
    jobs.soon(lambda: calls.append(1), 0.001)
    jobs.close()
    jobs.cycle = jobs
    del jobs
    collector = threading.Thread(target=gc.collect)
    collector.start()
    collector.join()
    qtbot.wait(20)
    assert not calls
