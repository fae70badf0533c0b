import threading

import pytest

from rayloupe.engine import InputError
from rayloupe.viewer.app.notifications import Notifications, Severity, Source
from rayloupe.viewer.app.tasks import TaskRunner, TaskSlot

TIMEOUT_SECONDS = 60


@pytest.fixture
def notifications():
    return Notifications()


@pytest.fixture
def runner(notifications):
    return TaskRunner(notifications, lambda: None)


def run_to_completion(runner):
    while runner.active_tasks:
        runner.join_threads(TIMEOUT_SECONDS)
        runner.process()


def test_tasks_with_one_title_are_independent(runner):
    results = []
    for value in (1, 2):
        runner.start("Task", lambda _, value=value: value, results.append)
    run_to_completion(runner)
    assert results == [1, 2]


def test_slot_discards_the_result_of_its_previous_task(runner):
    results = []
    slot = TaskSlot(runner, "Task")
    for value in (1, 2):
        slot.start(lambda _, value=value: value, results.append)
    run_to_completion(runner)
    assert (results, slot.is_active) == ([2], False)


def test_writes_of_one_source_run_in_order(runner):
    gate = threading.Event()
    order = []
    runner.start(
        "First", lambda _: gate.wait(TIMEOUT_SECONDS) and order.append(1), writes_file=True
    )
    runner.start("Second", lambda _: order.append(2), writes_file=True)
    runner.process()
    gate.set()
    run_to_completion(runner)
    assert order == [1, 2]


def test_write_that_completes_despite_cancel_reports_its_result(runner):
    results = []
    runner.start("Write", lambda _: "written", results.append, writes_file=True).cancel()
    run_to_completion(runner)
    assert results == ["written"]


def test_cancelled_queued_write_is_reported_and_never_runs(runner, notifications):
    calls = []
    runner.start("First", lambda _: None, writes_file=True)
    runner.start("Second", calls.append, writes_file=True).cancel()
    run_to_completion(runner)
    assert (calls, notifications.status.severity) == ([], Severity.WARNING)


def test_error_has_the_source_and_prefix_of_its_task(runner, notifications):
    def fail(_task):
        raise InputError("cause")

    runner.start("Task", fail, source=Source.MAP, error_prefix="Failed: ")
    run_to_completion(runner)
    notifications.begin_operation(Source.SIMULATION)
    assert notifications.error_text == "Failed: cause"
    notifications.begin_operation(Source.MAP)
    assert notifications.errors == []


def test_result_keeps_a_warning_of_its_operation(notifications):
    notifications.show_warning("no RINDEX")
    notifications.show_result("Done", Source.SIMULATION)
    assert notifications.status.text == "Done. Warning: no RINDEX"
