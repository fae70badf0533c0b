"""The arrays of a CSGFoundry directory, with their shapes validated.

Opticks uses "solid" for a set of prims that is instanced as a unit. This package calls it a group.
"""

from pathlib import Path

import numpy as np

from ...core.arrays import Array
from ...core.errors import InputError
from ...storage.input_files import read_npy
from ..source_files import SourceFiles

FLOAT_ONE_BITS = 0x3F800000
MIN_DETERMINANT = 1e-20


def get_node_path(path: Path) -> Path:
    """Return the path of node.npy in the directory `path`, or else in its CSGFoundry directory."""
    direct_path = path / "node.npy"
    return direct_path if direct_path.is_file() else path / "CSGFoundry" / "node.npy"


class FoundryDirectory:
    """The directory of `sources.main_path`. A record is a row of 4-byte floats and integers."""

    def __init__(self, sources: SourceFiles) -> None:
        self._sources = sources
        self.path = sources.main_path.parent
        self.groups = self.read_words("solid.npy", 12).view(np.int32)
        self.prims = self.read_words("prim.npy", 16).view(np.int32)
        self.nodes = self.read_words("node.npy", 16)
        # By a node's transform number, which is 0 for the identity.
        stored_transforms = to_column_matrices(self.read_words("tran.npy", 16))
        self.transforms = np.concatenate([np.eye(3, 4)[None], stored_transforms])
        is_finite = np.isfinite(self.transforms).all(axis=(1, 2))
        self.is_invertible = is_finite.copy()
        determinants = np.linalg.det(self.transforms[is_finite, :, :3])
        self.is_invertible[is_finite] = np.abs(determinants) > MIN_DETERMINANT
        self.instances = self.read_words("inst.npy", 16)
        has_planes = self.has_file("plan.npy")
        self.planes = self.read_words("plan.npy", 4) if has_planes else np.empty((0, 4))
        self.names = self.read_lines("meshname.txt")
        # Before August 2022, indices in instances counted from 1 and their last word was 1.0.
        self.is_2022 = bool((self.instances.view(np.int32)[:, 15] == FLOAT_ONE_BITS).all())
        # By group. Group 0 and the triangulated groups are in the world's frame.
        self.first_prims = self.groups[:, 5]
        self.is_triangulated = self.groups[:, 7] & 0xFF == ord("T")
        self.is_instanced = ~self.is_triangulated & (np.arange(len(self.groups)) > 0)

    def create_error(self, name: str, cause: str) -> InputError:
        return InputError(f"{self.path / name}: {cause}")

    def has_file(self, name: str) -> bool:
        return self._sources.register_file(self.path / name).is_file()

    def read_array(self, name: str) -> Array:
        return read_npy(self._sources.register_file(self.path / name))

    def read_words(self, name: str, width: int) -> Array:
        """Return the file `name` as (N, `width`) float32, without converting its bits."""
        array = self.read_array(name)
        if array.itemsize != 4 or not array.ndim or array.size != len(array) * width:
            raise self.create_error(
                name, f"expected {width} 4-byte words in each row, got {array.dtype} {array.shape}"
            )
        return np.ascontiguousarray(array).view(np.float32).reshape(-1, width)

    def read_lines(self, name: str) -> list[str]:
        """Return the lines of the text file `name`, or an empty list if it does not exist."""
        if not self.has_file(name):
            return []
        return (self.path / name).read_text(encoding="utf-8-sig", errors="replace").splitlines()

    def get_prim_range(self, group: int) -> range:
        count, first = self.groups[group, 4:6].tolist()
        if not (count > 0 and 0 <= first <= len(self.prims) - count):
            raise self.create_error(
                "solid.npy",
                f"solid {group}: its {count} prims from row {first} are out of range: prim.npy has "
                f"{len(self.prims)} rows",
            )
        return range(first, first + count)


def to_column_matrices(rows: Array) -> Array:
    """Convert Opticks's 4x4 matrices, which act on row vectors, to (N, 3, 4) float64."""
    return rows.reshape(-1, 4, 4)[:, :, :3].transpose(0, 2, 1).astype(np.float64)
