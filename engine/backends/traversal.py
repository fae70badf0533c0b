"""The interface between a back end with hardware traversal and the owner of a geometry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..core.arrays import Array
from .arguments import KernelArguments


class AccelerationBuilder(Protocol):
    """Builds acceleration structures and returns their handles. They live as long as it does."""

    def build_cube(self) -> int:
        """Build one custom primitive whose bounds are [-1, 1] on each axis."""

    def build_instances(self, instances: Array, ranges: Array) -> Sequence[int]:
        """Build one structure for each (first, count) row of `ranges`, which index `instances`."""

    def build_triangles(self, corners: Array) -> int:
        """Build a structure over triangles with (N, 3, 3) float32 `corners`."""


class TraversalScene(Protocol):
    """The acceleration structures of a geometry on one back end, for kernels of any precision."""

    @property
    def features(self) -> Mapping[str, int]:
        """The KernelVariant features of the traversal programs, which kernels share."""

    @property
    def has_triangles(self) -> bool:
        """Whether any structure contains hardware triangles."""

    def get_launch_params(self, builder: AccelerationBuilder) -> KernelArguments:
        """Return the LaunchParams. The first call builds the structures and retains `builder`."""


@dataclass(frozen=True)
class TraversalInput:
    scene: TraversalScene
    tables: KernelArguments  # the struct that the traversal programs read, in their precision
