"""Interrupted runs for the stored samples of each checkpoint format.

`python tests/support/checkpoints.py NAME` writes NAME.zip with the rayloupe that it imports.
"""

import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np

from rayloupe import engine
from rayloupe.engine.transport import sinks

GEOMETRY = Path(__file__).parents[1] / "storage/scintillator.gdml"
COUNT = 120
SLICE = 40
TORCH = {"shape": "point", "position": [0, 0, 0], "wavelength": 420, "count": COUNT}


def create_photons():
    photons = np.zeros((COUNT, 4, 4))
    photons[:, 1, 0] = (-1) ** np.arange(COUNT)  # along +x and -x alternately
    photons[:, 2, 3] = 420
    return photons


def create_gensteps():
    """Return scintillation gensteps of the type that release 0.2.0 wrote."""
    gensteps = np.zeros((2, 6, 4), np.float32)
    gensteps[:, 2] = 0, 0, 5, 5
    gensteps[:, 3] = 0, 1, 0, 299
    gensteps[:, 5, 0] = 3
    gensteps.view(np.uint32)[:, 0] = 5, 0, 0, COUNT // 2
    return gensteps


CASES = {
    "records": {"torch": TORCH, "histories": True, "record": 50, "parquet": True},
    "counts": {"torch": TORCH, "hits": "counts", "time_bins": (8, 0, 40), "seed": 4},
    "photons": {"photons": create_photons(), "sensors": ["Sensor"], "event_number": 3},
    "gensteps": {"gensteps": create_gensteps(), "max_steps": 500, "wls_delay": "delta"},
    "scores": {"torch": TORCH, "score": ["absorbed", "length"], "score_voxels": 2},
}


def simulate_case(case, output, geometry=GEOMETRY, **options):
    options = CASES[case] | {"slice": SLICE, "backend": "cpu", "threads": 1} | options
    return engine.simulate(geometry, output=output, **options)


def interrupt_case(case, output, **options):
    """Run one slice, and stop once its checkpoint has been written."""
    finish_chunk = sinks.CheckpointedSink._finish_chunk

    def save_and_interrupt(sink, *arguments):
        finish_chunk(sink, *arguments)
        sink.writer.flush()
        raise KeyboardInterrupt

    with (
        patch.object(sinks.CheckpointedSink, "_finish_chunk", save_and_interrupt),
        suppress(KeyboardInterrupt),
    ):
        simulate_case(case, output, **options)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        for name in CASES:
            interrupt_case(name, Path(directory, name))
        simulate_case("scores", Path(directory, "finished"))
        shutil.make_archive(sys.argv[1], "zip", directory)
