"""Small synthetic events."""

import numpy as np

from rayloupe.engine.events.event import CERENKOV_TYPE, Event
from rayloupe.engine.events.flags import FLAGS

MAX_POINTS = 8
DEFAULT_WAVELENGTH = 520
DEFAULT_POLARISATION = 0, 1, 0


def save_event(directory, tracks=(), hits=(), steps=()):
    """Write an event without a summary, as Opticks does, and return `directory`.

    Each track is a list of (x, y, z, t), each hit is one (x, y, z, t), and each of `steps` is the
    start and end position of a genstep.
    """
    records = np.zeros((len(tracks), MAX_POINTS, 4, 4), np.float32)
    for record, points in zip(records, tracks, strict=True):
        record[: len(points), 0] = points
        record[: len(points), 2, 3] = DEFAULT_WAVELENGTH
    hit_array = np.zeros((len(hits), 4, 4), np.float32)
    hit_array[:, 0] = np.reshape(hits, (-1, 4))
    gensteps = np.zeros((len(steps), 6, 4), np.float32)
    for genstep, (start, end) in zip(gensteps, steps, strict=True):
        genstep.view(np.uint32)[0, 0] = CERENKOV_TYPE
        genstep[1, :3] = start
        genstep[2, :3] = np.subtract(end, start)

    directory.mkdir(exist_ok=True)
    for name, array in {"record": records, "hit": hit_array, "genstep": gensteps}.items():
        np.save(directory / f"{name}.npy", array)
    return directory


def create_track_event(*tracks, **arrays):
    """Return an event with these tracks and further `arrays`.

    Each track is (history, points) or (history, points, wavelength, polarisation), where a point
    is (x, y, z, t).
    """
    records = np.zeros((len(tracks), MAX_POINTS, 4, 4), np.float32)
    for record, (history, points, *optional_fields) in zip(records, tracks, strict=True):
        wavelength, polarisation = optional_fields or (DEFAULT_WAVELENGTH, DEFAULT_POLARISATION)
        used_points = record[: len(points)]
        used_points[:, 0] = points
        used_points[:, 2] = *polarisation, wavelength
        used_points.view(np.uint32)[:, 3, 0] = [1 << FLAGS.index(flag) for flag in history.split()]
    return Event.from_arrays({"record": records} | arrays, {"format": 1})
