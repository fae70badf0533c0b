"""Compare one and two Dask workers with a local run: python benchmarks/cluster.py."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from distributed import LocalCluster

from rayloupe import engine
from rayloupe.engine.transport.input_digests import compute_array_digest

TORCH = {"shape": "point", "position": (0, 0, 0), "wavelength": 420, "count": 0}
CLUSTER_OPTIONS = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
WARMUP_PHOTONS = 1000


def time_simulation(geometry, repeats, **options):
    """Return the median time in seconds to simulate and write an event, and the event's digest."""
    durations = []
    digests = set()
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as directory:
            output = Path(directory, "event")
            start_time = time.perf_counter()
            event = engine.simulate(geometry, torch=TORCH, output=output, **options)
            durations.append(time.perf_counter() - start_time)
            digests.add(compute_array_digest(event.hit, event.hit_sensor, event.sensor_time))
    (digest,) = digests
    return statistics.median(durations), digest


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("geometry", nargs="?", default="demo:sphere")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--threads", type=int, default=2, help="CPU threads per worker")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--photons", type=float, default=3e7)
    parser.add_argument("--hits", default="full", choices=["full", "counts"])
    parser.add_argument("--repeats", type=int, default=3)
    return parser.parse_args()


def main():
    args = parse_arguments()
    geometry = engine.load(args.geometry)
    backend = engine.select_backend(args.backend, threads=args.threads)
    options = {"count": int(args.photons), "hits": args.hits, "backend": backend}
    warmup_options = options | {"count": WARMUP_PHOTONS}
    print(f"{args.photons:,.0f} photons in {args.geometry}, {args.hits} hits, on {backend}")

    time_simulation(geometry, 1, **warmup_options)  # compiles the kernels
    seconds, expected_digest = time_simulation(geometry, args.repeats, **options)
    print(f"no cluster: {seconds:.2f} s", flush=True)
    baseline_seconds = None
    for worker_count in args.workers:
        with LocalCluster(
            n_workers=worker_count, threads_per_worker=args.threads, **CLUSTER_OPTIONS
        ) as cluster:
            time_simulation(geometry, 1, **warmup_options, scheduler=cluster)  # imports rayloupe
            seconds, digest = time_simulation(geometry, args.repeats, **options, scheduler=cluster)
        assert digest == expected_digest, "the event differs from that of the local run"
        baseline_seconds = baseline_seconds or seconds
        speedup = baseline_seconds / seconds
        print(f"{worker_count} worker(s): {seconds:.2f} s, speedup {speedup:.2f}", flush=True)


if __name__ == "__main__":
    main()
