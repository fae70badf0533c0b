"""Measure the throughput and latency of `serve`: python benchmarks/serving.py [--backend cpu]."""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from rayloupe import engine
from rayloupe.engine.diagnostics.benchmarks.timing import Stopwatch
from rayloupe.engine.live.client import Client
from rayloupe.engine.live.serve_api import serve

CERENKOV_TYPE = 15


def create_gensteps(photons, genstep_count=100):
    """Return Cerenkov gensteps along 0.5 m of track from the origin."""
    gensteps = np.zeros((genstep_count, 6, 4), np.float32)
    gensteps.view(np.uint32)[:, 0] = CERENKOV_TYPE, 0, 0, photons // genstep_count
    gensteps[:, 1, 2] = 5 * np.arange(genstep_count)  # z of the start, in mm
    gensteps[:, 2] = 0, 0, 5, 5  # displacement and length, in mm
    gensteps[:, 3] = 0, 0, 0, 299  # initial speed, in mm/ns
    gensteps[:, 4] = 1, 400, 600, 0  # 1/beta, and the wavelength range in nm
    gensteps[:, 5] = 0.6, 1, 1, 299  # maximum sin^2, the yield at each end, and the final speed
    return gensteps


def run_client(address, photons, max_pending, seconds, seed):
    """Send events for `seconds`. Return the start and end times, and the event and hit counts."""
    gensteps = create_gensteps(photons)
    event_count = hit_count = 0
    with Client(address) as client:
        start = time.time()
        while (is_sending := time.time() < start + seconds) or client.pending:
            while is_sending and client.pending < max_pending:
                client.send(gensteps=gensteps, seed=seed, event_number=event_count + client.pending)
            reply = client.receive()
            assert (reply.summary["event"], reply.summary["seed"]) == (event_count, seed)
            event_count += 1
            hit_count += len(reply.hit)
        return start, time.time(), event_count, hit_count


def measure_throughput(server, pool, options, max_pending, seconds):
    initial_batch_count = server.simulator.batch_count
    futures = [
        pool.submit(run_client, server.address, options.photons, max_pending, seconds, seed)
        for seed in range(options.senders)
    ]
    results = np.array([future.result() for future in futures])
    start_times, end_times, event_counts, hit_counts = results.T
    event_count = event_counts.sum()
    events_per_second = event_count / (end_times.max() - start_times.min())
    batch_count = server.simulator.batch_count - initial_batch_count
    return (
        f"{options.senders} senders, {max_pending} ahead: {events_per_second:,.0f} events/s,"
        f" of {options.photons:,} photons and {hit_counts.sum() / event_count:,.0f} hits;"
        f" {event_count / batch_count:.0f} per batch"
    )


def measure_latency(server, geometry, backend, photons):
    event = {"gensteps": create_gensteps(photons)}
    with Client(server.address) as client:
        seconds = Stopwatch().measure_median(lambda: client.simulate(**event))
        hits = client.simulate(**event).hit
    assert hits.tobytes() == engine.simulate(geometry, backend=backend, **event).hit.tobytes()
    return f"one event of {photons:,} photons, round trip: {1e3 * seconds:.1f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("geometry", nargs="?", default="demo:sphere")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--photons", type=int, default=10_000, help="a multiple of 100")
    parser.add_argument("--senders", type=int, default=4)
    parser.add_argument("--ahead", type=int, nargs="+", default=[1, 32, 200], help="pending events")
    parser.add_argument("--seconds", type=float, default=2)
    options = parser.parse_args()
    geometry = engine.load(options.geometry)
    backend = engine.select_backend(options.backend)
    print(options.geometry, "on", backend)
    with (
        tempfile.TemporaryDirectory() as directory,
        serve(geometry, listen=f"ipc://{directory}/socket", backend=backend, report=len) as server,
        ProcessPoolExecutor(options.senders, multiprocessing.get_context("spawn")) as pool,
    ):
        measure_throughput(server, pool, options, max(options.ahead), 0.5)  # to warm up
        for max_pending in options.ahead:
            print(
                measure_throughput(server, pool, options, max_pending, options.seconds), flush=True
            )
        for photons in (options.photons, 100 * options.photons):
            print(measure_latency(server, geometry, backend, photons), flush=True)


if __name__ == "__main__":
    main()
