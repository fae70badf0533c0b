"""Simulations that cover every kind of source and output, and a way to compare their files."""

import json
from pathlib import Path

import numpy as np

from support.optics import create_point_torch

PHOTON_COUNT = 12_000


def _create_photons():
    photons = np.zeros((PHOTON_COUNT, 4, 4), np.float32)
    photons[:, 1, :3] = np.random.default_rng(1).normal(size=(PHOTON_COUNT, 3))
    photons[:, 2, 3] = 420
    return photons


def _create_cerenkov_gensteps():
    gensteps = np.zeros((7, 6, 4), np.float32)
    gensteps[:, 2:] = (0, 0, 5, 5), (0, 0, 0, 299), (1, 400, 600, 0), (0.6, 1, 1, 299)
    gensteps.view(np.uint32)[:, 0] = 15, 0, 0, 1777
    return gensteps


_TORCH = create_point_torch(PHOTON_COUNT)
SIMULATION_CASES = {
    "tracks": {"torch": _TORCH, "histories": True, "record": 3500, "parquet": True},
    "counts": {"torch": _TORCH, "hits": "counts", "time_bins": (8, 0, 40), "seed": 4},
    "photons": {"photons": _create_photons(), "sensors": ["*cathode*"], "event_number": 3},
    "gensteps": {"gensteps": _create_cerenkov_gensteps(), "histories": True, "max_steps": 500},
    "scores": {"torch": _TORCH, "score": ["absorbed", "length"], "score_voxels": 5},
    "merged": {
        "torch": _TORCH,
        "hits": "merged",
        "losses": True,
        "photon_states": True,
        "collection_efficiency": {"*": [(0, 1), (180, 0.5)]},
    },
}


def read_event_files(directory):
    """Return the content of each file of an event, without the details of its execution."""
    paths = filter(Path.is_file, directory.rglob("*"))
    files = {str(path.relative_to(directory)): path.read_bytes() for path in paths}
    summary = json.loads(files.pop("summary.json"))
    for key in ("seconds", "hardware", "workers", "resumed_at"):
        summary.pop(key, None)
    return files | {"summary": json.dumps(summary)}
