"""Simulating on a real Dask cluster, on the loopback interface."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from rayloupe import engine
from rayloupe.engine.core import source_digest
from support.optics import create_point_torch
from support.simulation_cases import read_event_files

LONG_RUN = {"torch": create_point_torch(60_000), "slice": 2000, "histories": True, "backend": "cpu"}


def call_once_after(photon_count, action):
    """Return a progress callback that calls `action` when it first reaches `photon_count`."""
    pending_actions = [action]

    def on_progress(started_count, _total_count):
        if pending_actions and started_count >= photon_count:
            pending_actions.pop()()

    return on_progress


@pytest.mark.slow
def test_files_match_a_local_run(cluster, small_detector, case_options, backend, tmp_path):
    engine.simulate(small_detector, **case_options, backend=backend, output=tmp_path / "local")
    summary = engine.simulate(
        small_detector,
        **case_options,
        backend=backend.name,
        scheduler=cluster.address,
        slice=999,
        output=tmp_path / "distributed",
    ).summary
    assert read_event_files(tmp_path / "distributed") == read_event_files(tmp_path / "local")
    assert sum(worker["generated"] for worker in summary["workers"]) == summary["generated"]


@pytest.mark.slow
@pytest.mark.parametrize("count", [0, 5000])
def test_command_accepts_a_scheduler_file(cluster, run_cli, write_file, tmp_path, count):
    torch = write_file(json.dumps(create_point_torch(0)), "torch.json")
    flags = "--torch", torch, "--scheduler", cluster.scheduler_file, "--backend", "cpu", "--json"
    output = tmp_path / "event"
    status, stdout, _ = run_cli("simulate", "demo:small", *flags, "--count", count, "-o", output)
    summary = json.loads(stdout)
    assert (status, summary["photons"]) == (0, count)
    assert len(engine.load_event(output).hit) == summary["fates"]["SD"]


@pytest.mark.slow
def test_geometry_is_sent_once_per_worker_and_then_freed(cluster, small_detector, monkeypatch):
    recipients = []
    original_scatter = cluster.distributed.Client.scatter

    def record_scatter(client, data, workers, **options):
        recipients.extend(workers)
        return original_scatter(client, data, workers, **options)

    monkeypatch.setattr(cluster.distributed.Client, "scatter", record_scatter)
    event = engine.simulate(small_detector, **LONG_RUN, scheduler=cluster.client)
    assert sorted(recipients) == sorted(cluster.client.nthreads())
    assert len(event.summary["workers"]) == 2
    assert any(not cluster.client.who_has() for _ in range(500))  # Dask frees data asynchronously


def test_client_opens_no_listening_socket(cluster, small_detector):
    def list_listening_addresses():
        sockets = psutil.Process().net_connections()
        return {socket.laddr for socket in sockets if socket.status == psutil.CONN_LISTEN}

    initial_addresses = list_listening_addresses()
    snapshots = []
    progress = call_once_after(1, lambda: snapshots.append(list_listening_addresses()))
    engine.simulate(
        small_detector, **LONG_RUN, count=5000, scheduler=cluster.address, progress=progress
    )
    assert snapshots == [initial_addresses]


@pytest.mark.slow
def test_killed_worker_does_not_change_the_result(cluster, small_detector):
    worker = cluster.workers[0]
    progress = call_once_after(20_000, worker.kill)
    actual = engine.simulate(
        small_detector, **LONG_RUN, scheduler=cluster.address, progress=progress
    )
    expected = engine.simulate(small_detector, **LONG_RUN)
    assert worker.wait() != 0
    assert actual.hit.tobytes() == expected.hit.tobytes()
    assert actual.summary["histories"] == expected.summary["histories"]


@pytest.fixture
def change_worker_version(cluster):
    """Return a function that makes a worker report a different source digest."""

    def override_digest():
        source_digest.original_function = source_digest.get_source_digest
        source_digest.get_source_digest = lambda: "0.0"

    def restore_digest():
        if hasattr(source_digest, "original_function"):
            source_digest.get_source_digest = source_digest.original_function
            del source_digest.original_function

    yield lambda address: cluster.client.run(override_digest, workers=[address])
    cluster.client.run(restore_digest)


@pytest.mark.slow
def test_worker_with_another_version_is_excluded(cluster, small_detector, change_worker_version):
    address, _ = cluster.client.nthreads()
    change_worker_version(address)
    with pytest.warns(UserWarning, match=f"{address} is excluded: .* same version"):
        event = engine.simulate(small_detector, **LONG_RUN, scheduler=cluster.address)
    assert len(event.summary["workers"]) == 1


def test_run_fails_if_all_workers_have_another_version(
    cluster, small_detector, change_worker_version
):
    for address in cluster.client.nthreads():
        change_worker_version(address)
    with pytest.raises(engine.MissingRequirementError, match=r"no worker can .* same version"):
        engine.simulate(small_detector, **LONG_RUN, scheduler=cluster.address)


@pytest.mark.slow
def test_run_without_workers_times_out_and_writes_nothing(empty_cluster, small_detector, tmp_path):
    options = LONG_RUN | {"scheduler": empty_cluster.address, "output": tmp_path / "event"}
    with pytest.raises(engine.MissingRequirementError, match=r"no usable worker for 0\.3 s"):
        engine.simulate(small_detector, **options, wait=0.3)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_run_resumes_locally_after_the_scheduler_dies(
    empty_cluster, small_detector, tmp_path, monkeypatch
):
    monkeypatch.setattr("rayloupe.engine.execution.dask_pool.CONNECT_TIMEOUT_SECONDS", 2)
    output = tmp_path / "event"
    options = LONG_RUN | {"scheduler": empty_cluster.address, "output": output}
    empty_cluster.scale(1).client.close()
    progress = call_once_after(10_000, empty_cluster.scheduler.kill)
    with pytest.raises(engine.MissingRequirementError, match="stopped responding"):
        engine.simulate(small_detector, **options, progress=progress)
    with pytest.raises(engine.MissingRequirementError, match="cannot connect"):
        engine.simulate(small_detector, **options, resume=True)

    event = engine.simulate(small_detector, **LONG_RUN, output=output, resume=True)
    assert event.summary["resumed_at"] > 0
    engine.simulate(small_detector, **LONG_RUN, output=tmp_path / "expected")
    assert read_event_files(output) == read_event_files(tmp_path / "expected")


@pytest.mark.slow
def test_cluster_resumes_a_local_run(cluster, small_detector, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    output = tmp_path / "event"
    progress = call_once_after(30_000, interrupt)
    with pytest.raises(KeyboardInterrupt):
        engine.simulate(small_detector, **LONG_RUN, output=output, progress=progress)
    options = LONG_RUN | {"backend": "auto", "scheduler": cluster.address}
    event = engine.simulate(small_detector, **options, output=output, resume=True)
    assert event.summary["resumed_at"] > 0
    engine.simulate(small_detector, **LONG_RUN, output=tmp_path / "expected")
    assert read_event_files(output) == read_event_files(tmp_path / "expected")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--scheduler", ""), "HOST:PORT"),
        (("--scheduler", "pigeon://127.0.0.1:1"), "cannot use the scheduler"),
        (("--scheduler", "absent.json"), "absent.json"),
        (("--scheduler", "absent.json", "--devices", "0"), "not both"),
        (("--scheduler", "absent.json", "--wait", "nan"), "0 s or more"),
        (("--devices", "0,x"), "such as 0,1"),
        (("--devices", "-1"), "from 0"),
        (("--devices", "0", "--backend", "cpu"), "not 'cpu'"),
    ],
)
def test_invalid_flags_give_a_one_line_error(run_cli, write_file, tmp_path, flags, message):
    pytest.importorskip("distributed")
    torch = write_file(json.dumps(create_point_torch(10)), "torch.json")
    command = "simulate", "demo:small", "--torch", torch, "-o", tmp_path / "event"
    status, _, stderr = run_cli(*command, *flags)
    assert (status, stderr.count("\n")) == (2, 1)
    assert message in stderr
    assert list(tmp_path.iterdir()) == [torch]


def test_missing_dask_names_the_extra(small_detector, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "rayloupe.engine.execution.dask_pool", raising=False)
    with pytest.raises(engine.MissingRequirementError, match=r"\[cluster\] extra"):
        engine.simulate(small_detector, **LONG_RUN, scheduler="absent.json")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("class_name", "expected_directive"),
    [("SLURMCluster", "#SBATCH --gpus=1"), ("HTCondorCluster", "request_gpus = 1")],
)
def test_documented_batch_scripts_run(
    class_name, expected_directive, small_detector, tmp_path, monkeypatch
):
    """Instead of being submitted, one job's command runs locally, on the loopback interface."""
    jobqueue = pytest.importorskip("dask_jobqueue")
    page = (Path(__file__).parents[2] / "docs/clusters.md").read_text()
    code_blocks = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    (script,) = [code for code in code_blocks if class_name in code]
    processes = []
    original_simulate = engine.simulate

    class LocalJobCluster(getattr(jobqueue, class_name)):
        def __init__(self, *, interface, **options):
            flags = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
            options["scheduler_options"] |= {"host": "127.0.0.1", "dashboard_address": flags[-1]}
            super().__init__(**options, nanny=False, worker_extra_args=flags)

        def scale(self, n=None, **_):
            job_script = self.job_script()
            assert expected_directive in job_script
            arguments = re.search(r'^Arguments = "(.*)"$', job_script, re.MULTILINE)
            command = shlex.split(arguments[1])[1] if arguments else job_script.splitlines()[-1]
            processes.append(subprocess.Popen(["sh", "-c", f"exec {command}"]))

    def simulate_small_event(_geometry, **options):
        options |= {"torch": create_point_torch(), "count": 900, "backend": "cpu", "wait": 60}
        return original_simulate(small_detector, **options)

    monkeypatch.setattr(jobqueue, class_name, LocalJobCluster)
    monkeypatch.setattr(engine, "simulate", simulate_small_event)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    try:
        exec(script, {})
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert engine.load_event("event").summary["workers"][0]["generated"] == 900


@pytest.mark.slow
def test_scan_with_overrides_equals_a_local_one(cluster, small_detector):
    options = {
        "vary": ["Scintillator.ABSLENGTH=x0.1,x1", "source.z=0,500"],
        "torch": {"shape": "point", "position": [0, 0, 0], "wavelength": 420, "count": 300},
        "overrides": "Water.ABSLENGTH=3 m",
        "backend": "cpu",
    }
    expected = engine.scan(small_detector, **options)
    actual = engine.scan(small_detector, scheduler=cluster.address, slice=250, **options)
    assert actual.rows == expected.rows
