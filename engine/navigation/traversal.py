"""The inputs with which the OptiX back end traverses a geometry."""

from ..backends import Backend, KernelArguments, TraversalInput, TraversalPrograms
from ..geometry.geometry import Geometry
from .optix_scene import OptixScene

BOUNDARY_PROGRAMS = TraversalPrograms(
    "navigation/boundary_programs.cu", ("solve", "solve", "queue")
)


def create_traversal_input(
    geometry: Geometry, backend: Backend, arguments: KernelArguments
) -> TraversalInput:
    """Return the input for `compile_traversal_kernel`, which does not reference `geometry`.

    `arguments` is the GeometryTables struct of `geometry` on `backend`.
    """
    scene = backend.cache.get(geometry, OptixScene, lambda: OptixScene(geometry.tables, backend))
    return TraversalInput(scene, arguments)
