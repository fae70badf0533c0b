"""The two photon kernels, and their compilation for a geometry."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ..backends import Backend, Kernel, KernelArguments, KernelSpec, KernelVariant
from ..backends.structs import get_constants
from ..geometry.geometry import Geometry
from ..navigation.device_geometry import get_device_geometry
from ..navigation.float_geometry import get_float_geometry
from ..navigation.traversal import BOUNDARY_PROGRAMS
from ..transport.paths import INITIAL_PATHS_KERNEL
from ..transport.track_sorter import SORT_TRACKS_KERNEL
from .scorers.hits import SORT_HITS_KERNEL

# Its variants with and without generated code must give the same hits, so they are not contracted.
FLOAT_KERNEL = KernelSpec(
    "optics/simulate_float.cu", block_size=128, resident_threads=512, is_contracted=False
)
# In float64, the kernel gains more from registers than from occupancy.
SIMULATE_KERNEL = KernelSpec(
    "optics/simulate.cu", block_size=128, resident_threads=384, traversal=BOUNDARY_PROGRAMS
)
FLOAT_CAPACITIES = ("MAX_DEPTH", "VOLUME_STACK")


def prefers_float_stage(backend: Backend) -> bool:
    """On a CPU, scalar float32 is no faster than float64, and its extra checks make it slower."""
    return backend.on_gpu


class PhotonKernels:
    """Compiles each kernel on first use. `features` has the OpticsFeature bits that they need.

    Attributes:
        has_float_stage: Whether photons start in the float32 kernel.
    """

    def __init__(self, geometry: Geometry, backend: Backend, features: int) -> None:
        self._geometry = geometry.base
        self._backend = backend
        self._features = features
        self._device = get_device_geometry(geometry, backend, "double")
        max_depth = geometry.tables.capacities["MAX_DEPTH"]
        self.has_float_stage = (
            prefers_float_stage(backend) and max_depth <= get_constants()["MAX_FLOAT_DEPTH"]
        )

    def get_exact_kernel(self) -> Kernel:
        return self._device.get_kernel(SIMULATE_KERNEL, OPTICS=self._features)

    def get_float_kernel(self, *, is_specialized: bool) -> tuple[Kernel, KernelArguments]:
        """Return the float32 kernel, and the FloatGeometry struct that it reads."""
        geometry = get_float_geometry(self._geometry, self._backend)
        code, arguments = geometry.specialization if is_specialized else ("", geometry.arguments)
        capacities = {name: self._geometry.tables.capacities[name] for name in FLOAT_CAPACITIES}
        variant = KernelVariant("float", capacities, {"OPTICS": self._features}, code)
        key = (FLOAT_KERNEL, self._features, is_specialized)
        compile_kernel = partial(self._backend.compile_kernel, FLOAT_KERNEL, variant)
        return self._backend.cache.get(self._geometry, key, compile_kernel), arguments

    def compile_all(self) -> None:
        """Compile every kernel of a run concurrently, unless that has been done."""

        def compile_concurrently() -> bool:
            tasks: list[Callable[[], object]] = [
                self.get_exact_kernel,
                partial(self._device.get_kernel, INITIAL_PATHS_KERNEL),
                partial(self._backend.get_kernel, SORT_TRACKS_KERNEL),
                partial(self._backend.get_kernel, SORT_HITS_KERNEL),
            ]
            if self.has_float_stage:
                get_float_geometry(self._geometry, self._backend)  # on this thread's current GPU
                tasks.append(partial(self.get_float_kernel, is_specialized=False))
            with ThreadPoolExecutor(len(tasks)) as pool:
                for future in [pool.submit(task) for task in tasks]:
                    future.result()
            return True

        key = (PhotonKernels, self._features)
        self._backend.cache.get(self._geometry, key, compile_concurrently)
