"""Benchmarks of the costs of the loss budget, merged hits and final photon states."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from .context import BenchmarkContext, BenchmarkScene
from .photons import SMALL_EVENT_PHOTONS, measure_photon_rate, simulate_torch
from .timing import Timing

LARGE_EVENT_PHOTONS = 150_000_000
CPU_EVENT_PHOTONS = 200_000
REPEAT_COUNT = 3


def benchmark_tallies(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    count = context.select_count(
        cpu=CPU_EVENT_PHOTONS * context.backend.threads,
        gpu=LARGE_EVENT_PHOTONS,
        tiny=SMALL_EVENT_PHOTONS,
    )
    simulate = partial(simulate_torch, scene, context.backend)
    variants = [
        partial(simulate, hits="counts"),
        partial(simulate, hits="counts", losses=True),
        partial(simulate, hits="merged"),
    ]
    for simulate_variant in variants:
        simulate_variant(count)  # compiles the kernels that an event of this size uses
    # The variants alternate, so that a change in the machine's load affects all of them.
    repeats = [
        [simulate_variant(count).summary["seconds"] for simulate_variant in variants]
        for _ in range(1 if context.tiny else REPEAT_COUNT)
    ]
    ratios = {
        "with losses, over without": [
            losses["total"] / counts["total"] for counts, losses, _ in repeats
        ],
        "with merged hits on the host, over their transport": [
            merged["total"] / merged["transport"] for *_, merged in repeats
        ],
        "with merged hits, over counted hits": [
            merged["total"] / counts["total"] for counts, _, merged in repeats
        ],
    }
    for name, values in ratios.items():
        yield scene.create_timing(f"{count:,} photons {name}", float(np.median(values)), "times")
    rate = measure_photon_rate(scene, context.backend, context.stopwatch, photon_states=True)
    yield scene.create_timing("photons, keeping final states", rate / 1e6, "million/s")
