"""Float64 positions and times for gensteps, which Opticks's layout stores as float32."""

from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array

LATE_TIME = 1e4  # ns: beyond it, float32 does not resolve a picosecond


class GenstepArray(np.ndarray[Any, np.dtype[np.float32]]):
    """A float32 (G, 6, 4) array with the float64 values of row 1 attached.

    `origin` (G, 4) is preserved by row selection, copying, np.concatenate and pickling.
    """

    origin: Array | None

    def __array_finalize__(self, source: Any) -> None:
        has_same_rows = source is not None and source.shape == self.shape
        self.origin = getattr(source, "origin", None) if has_same_rows else None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        result = np.asarray(array)
        return result[()] if return_scalar or not result.ndim else result

    def __getitem__(self, key: Any) -> Any:
        selected = np.asarray(self)[key]
        if self.origin is None or selected.shape[1:] != (6, 4):
            return selected
        if not isinstance(key, tuple):
            return attach_origin(selected, self.origin[key])
        broadcast_origin = np.broadcast_to(self.origin[:, None], self.shape)
        return attach_origin(selected, broadcast_origin[key][:, 0])

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        if function in (np.concatenate, np.vstack) and args and result.shape[1:] == (6, 4):
            parts = [np.asanyarray(part) for part in args[0]]
            if all(part.shape[1:] == (6, 4) for part in parts):
                return attach_origin(result, np.concatenate([get_origin(part) for part in parts]))
        return result

    def __reduce_ex__(self, protocol: Any) -> Any:
        return attach_origin, (np.asarray(self), self.origin)


def attach_origin(gensteps: Array, origin: Array | None) -> Array:
    """Return a view of `gensteps` (G, 6, 4) with `origin` (G, 4): x, y, z in mm and t in ns."""
    attached = np.asarray(gensteps).view(GenstepArray)
    attached.origin = origin
    return attached


def get_origin(gensteps: Array) -> Array:
    """Return x, y, z and t as float64 (G, 4), for gensteps with or without an attached origin.

    A float32 value that was modified after the origin was attached takes precedence.
    """
    rounded = np.asarray(gensteps)[:, 1]
    origin = getattr(gensteps, "origin", None)
    with np.errstate(invalid="ignore", over="ignore"):  # validation reports these values later
        if origin is None:
            return rounded.astype(np.float64)
        return np.where(origin.astype(np.float32) == rounded, origin, rounded)


def get_origin_path(genstep_path: Path) -> Path:
    """Return the path of the origins for a genstep file: X_origin.npy for X.npy."""
    return genstep_path.with_name(f"{genstep_path.stem}_origin.npy")
