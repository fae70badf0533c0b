"""Measure memory, threads and open files under random input. It needs a display and xdotool.

xvfb-run -s '-screen 0 1280x1024x24' python benchmarks/endurance.py [--minutes 60] [--backend cpu]

Each line of JSON is measured after a return to the same geometry, events and view. The last
compares the first and the last quarter of the run, after its first tenth. The exit status is 1 if
the window logged an internal error.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import click

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.soak import open_soak


def compute_trends(samples):
    warm_samples = samples[len(samples) // 10 :]
    quarter = max(len(warm_samples) // 4, 1)
    return {
        name: {
            "early": round(statistics.median(sample[name] for sample in warm_samples[:quarter]), 2),
            "late": round(statistics.median(sample[name] for sample in warm_samples[-quarter:]), 2),
            "max": round(max(sample[name] for sample in samples), 2),
        }
        for name in samples[0]
    }


@click.command(help=__doc__)
@click.option("--minutes", default=60.0)
@click.option("--backend", default="auto")
@click.option("--seed", default=0)
@click.option("--actions", default=100, help="Number of actions between measurements.")
@click.option("--cores", default=0.0, help="Sleep as needed to use at most this many cores.")
def main(minutes, backend, seed, actions, cores):
    samples = []
    with open_soak(backend, seed) as soak:
        soak.measure_usage()
        start = time.monotonic()
        start_cpu_time = time.process_time()
        while (elapsed_seconds := time.monotonic() - start) < 60 * minutes:
            for _ in range(actions):
                soak.run_action()
                if cores:
                    resume_time = start + (time.process_time() - start_cpu_time) / cores
                    time.sleep(max(resume_time - time.monotonic(), 0))
            samples.append(soak.measure_usage())
            print(
                json.dumps({"seconds": round(time.monotonic() - start)} | samples[-1]), flush=True
            )
        counts = {
            "events": soak.app.live.stream.received_count,
            "internal_errors": len(soak.internal_errors),
        }
        print(
            json.dumps(
                {"seconds": round(elapsed_seconds), "actions": soak.action_counts}
                | counts
                | compute_trends(samples)
            )
        )
        print(*set(soak.internal_errors), sep="\n\n", file=sys.stderr)
        sys.exit(bool(soak.internal_errors))


if __name__ == "__main__":
    main()
