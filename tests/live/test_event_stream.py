import json
import threading

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.live import directory_watcher, event_history
from rayloupe.engine.live.client import Client
from rayloupe.engine.live.event_history import EventHistory
from rayloupe.engine.live.event_stream import EventStream
from rayloupe.engine.live.serve_api import serve
from support.live_events import create_point_gensteps, has_same_hits, wait_until


@pytest.fixture
def watched_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(directory_watcher, "DEBOUNCE_SECONDS", 0.05)
    (tmp_path / "watched_directory").mkdir()
    return tmp_path / "watched_directory"


def write_event(directory, gensteps, *, missing_bytes=0, **summary):
    staging_directory = directory.with_name(".staging")
    staging_directory.mkdir()
    np.save(staging_directory / "genstep.npy", gensteps)
    contents = (staging_directory / "genstep.npy").read_bytes()
    (staging_directory / "genstep.npy").write_bytes(contents[: len(contents) - missing_bytes])
    (staging_directory / "summary.json").write_text(json.dumps(summary))
    staging_directory.rename(directory)


def test_history_selection_updates_skipped_count():
    history = EventHistory(3)
    event = engine.Event.from_arrays({}, {})

    def add_events(names):
        for name in names:
            history.add_event(name, event)

    assert history.poll() is None
    add_events("abc")
    assert (history.poll().name, history.poll(), history.skipped_count) == ("c", None, 2)
    history.select_previous()
    assert (history.poll().name, history.skipped_count) == ("b", 1)
    add_events("defg")
    assert (history.poll(), history.current.name, history.skipped_count) == (None, "b", 2)
    history.select_next()
    assert history.poll().name == "e"
    assert (history.previous_event, history.next_event.name) == (None, "f")
    history.is_following = True
    assert (history.poll().name, history.skipped_count, history.received_count) == ("g", 3, 7)


def test_history_evicts_events_over_byte_limit(monkeypatch):
    monkeypatch.setattr(event_history, "MAX_HISTORY_BYTES", 1000)
    history = EventHistory(10)
    for hit_count in (5, 6, 7):
        history.add_event(
            str(hit_count), engine.Event.from_arrays({"hit": np.zeros((hit_count, 4, 4), "f4")}, {})
        )
    assert [received.name for received in history.events] == ["6", "7"]


def test_stream_replies_to_every_event_without_polling(tank, backend, address):
    wake_signal = threading.Event()
    options = {"record": 20, "backend": backend}
    with (
        EventStream(tank, listen=address, history=4, wake=wake_signal.set, **options) as stream,
        Client(address) as client,
    ):
        for number in range(10):
            client.send(gensteps=create_point_gensteps(), event_number=number)
        replies = [client.receive() for _ in range(10)]
        shown = stream.poll()
    expected = engine.simulate(tank, gensteps=create_point_gensteps(), event_number=9, **options)
    assert wake_signal.is_set()
    assert (shown.name, stream.skipped_count, len(stream.events)) == ("event 9", 9, 4)
    assert has_same_hits(replies[9], expected)
    assert has_same_hits(shown.event, expected)
    assert shown.event.record.tobytes() == expected.record.tobytes()


def test_closing_stream_cancels_event_in_progress(tank, address):
    with EventStream(tank, listen=address, max_photons=10**10) as stream, Client(address) as client:
        simulator = stream.sources[0].simulator
        simulate_requests = simulator.simulate_requests
        started = threading.Event()

        def signal_and_simulate(requests):
            if requests:
                started.set()
            return simulate_requests(requests)

        simulator.simulate_requests = signal_and_simulate
        client.send(gensteps=create_point_gensteps(10**10, position=(0, 0, 50.5)))
        wait_until(started.is_set)
        stream.close()
        with pytest.raises(engine.InputError, match="cancelled"):
            client.receive()


def test_watcher_retries_truncated_event_after_it_changes(tank, backend, watched_directory):
    complete_event = engine.simulate(
        tank,
        gensteps=create_point_gensteps(50),
        output=watched_directory / "complete",
        backend=backend,
    )
    with EventStream(tank, watch=watched_directory, record=5, backend=backend) as stream:
        assert has_same_hits(wait_until(stream.poll).event, complete_event)
        write_event(
            watched_directory / "truncated",
            create_point_gensteps(),
            missing_bytes=10,
            seed=4,
            event=2,
        )
        assert "skipped truncated" in wait_until(lambda: stream.messages)[0]
        np.save(watched_directory / "truncated" / "genstep.npy", create_point_gensteps())
        shown = wait_until(stream.poll)
    expected = engine.simulate(
        tank, gensteps=create_point_gensteps(), seed=4, event_number=2, backend=backend
    )
    assert has_same_hits(shown.event, expected)
    assert (shown.name, len(shown.event.record), stream.received_count) == ("truncated", 5, 2)


def test_directory_server_skips_finished_events_after_restart(
    tank, backend, watched_directory, tmp_path
):
    options = {"watch": watched_directory, "output": tmp_path / "out", "backend": backend}
    write_event(watched_directory / "a", create_point_gensteps())
    write_event(watched_directory / "empty", create_point_gensteps(0))
    write_event(watched_directory / "invalid", create_point_gensteps(), seed="x")
    with serve(tank, **options) as server:
        wait_until(lambda: (server.answered, server.refused) == (2, 1))
    write_event(watched_directory / "b", create_point_gensteps())
    with serve(tank, **options) as server:
        wait_until((tmp_path / "out" / "b").exists)
    assert (server.answered, server.refused) == (1, 1)
    first, second = (engine.load_event(tmp_path / "out" / name) for name in "ab")
    expected = engine.simulate(
        tank, gensteps=create_point_gensteps(), event_number=first.summary["event"], backend=backend
    )
    assert has_same_hits(first, expected)
    assert first.hit.tobytes() != second.hit.tobytes()


@pytest.mark.parametrize("batch_size", [None, 7])
def test_resident_tracks_equal_host_tracks(tank, backend, batch_size):
    options = {"gensteps": create_point_gensteps(50), "record": 30, "backend": backend}
    host_event = engine.simulate(tank, **options)
    resident_event = engine.simulate(tank, resident=True, slice=batch_size, **options)
    assert type(resident_event.record) is type(backend.zeros((1,), "f4"))
    assert backend.to_host(resident_event.record).tobytes() == host_event.record.tobytes()
    assert backend.to_host(resident_event.seq).tobytes() == host_event.seq.tobytes()
    assert host_event.record.shape == (30, 32, 4, 4)
    assert has_same_hits(resident_event, host_event)
