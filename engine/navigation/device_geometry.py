"""A geometry's tables in the memory of one back end, with the kernels compiled for them."""

from dataclasses import replace

from ..backends import Backend, Kernel, KernelArguments, KernelSpec, KernelVariant
from ..backends.structs import Precision, get_pointee_dtypes
from ..geometry.geometry import Geometry
from .traversal import create_traversal_input


class DeviceGeometry:
    """The device resources of one geometry. It does not refer to the Geometry object.

    Attributes:
        backend: The back end that holds the arrays.
        precision: The floating-point type of the solids' tables and of the kernels.
        arguments: `struct GeometryTables`, for the `geometry` field of a kernel's parameters.
    """

    def __init__(self, geometry: Geometry, backend: Backend, precision: Precision) -> None:
        tables = geometry.tables
        self.backend = backend
        self.precision = precision
        dtypes = get_pointee_dtypes("GeometryTables", precision)
        device_arrays = {
            name: backend.to_device(array, dtypes[name])
            for name, array in tables.kernel_arrays.items()
        }
        self.arguments = KernelArguments(
            "GeometryTables",
            precision,
            outside_placement=len(tables.placements) - 1,
            **device_arrays,
        )
        self._variant = KernelVariant(precision, tables.capacities, tables.features)
        self._traversal_input = create_traversal_input(geometry, backend, self.arguments)
        self._kernels: dict[object, Kernel] = {}

    def get_kernel(self, spec: KernelSpec, **features: int) -> Kernel:
        """Return the kernel for this geometry, which is compiled on first use.

        Args:
            spec: The kernel's source and launch configuration.
            **features: Bit masks of the optional code to compile, besides the geometry's masks.
        """
        key = (spec, *features.items())
        kernel = self._kernels.get(key)
        if kernel is None:
            variant = replace(self._variant, features={**self._variant.features, **features})
            kernel = self.backend.compile_traversal_kernel(spec, variant, self._traversal_input)
            self._kernels[key] = kernel
        return kernel


def get_device_geometry(
    geometry: Geometry, backend: Backend, precision: Precision
) -> DeviceGeometry:
    """Return `geometry` on `backend`, uploading it on first use.

    The back end's cache keeps the result until `geometry` is collected or explicitly released.
    """
    geometry = geometry.base  # overrides of optical properties share these resources
    return backend.cache.get(
        geometry, (DeviceGeometry, precision), lambda: DeviceGeometry(geometry, backend, precision)
    )
