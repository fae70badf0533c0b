"""The back-end interface: compilation, memory and launches, with no geometry or physics."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from numpy.typing import DTypeLike

from ..core.arrays import Array, DeviceArray
from ..core.weak_cache import WeakCache
from .arguments import KernelArguments
from .kernel_spec import KernelSpec
from .launch_gate import LaunchGate
from .structs import Precision
from .traversal import TraversalInput

# kernel(arguments, first, end) runs the indices [first, end). It may return before they finish.
Kernel: TypeAlias = Callable[[KernelArguments, int, int], None]


@dataclass(frozen=True)
class KernelVariant:
    """The minimum compile-time configuration of a kernel. A back end may compile a superset.

    Attributes:
        precision: The C++ type of `real`.
        capacities: The minimum length of each fixed-size array, by macro name.
        features: The bit mask of each set of optional code, by macro name.
        generated_code: C++ that follows the kernel's source. It also defines GENERATED_CODE.
    """

    precision: Precision = "double"
    capacities: Mapping[str, int] = field(default_factory=dict)
    features: Mapping[str, int] = field(default_factory=dict)
    generated_code: str = ""

    def get_defines(self, *, min_capacity: int, all_features: bool) -> list[str]:
        """Return the compiler's -D options."""
        values: dict[str, object] = {"REAL": self.precision}
        for name, capacity in self.capacities.items():
            # Round up to a power of two, so that most geometries share one binary.
            values[name] = 1 << (max(capacity, min_capacity) - 1).bit_length()
        for name, mask in self.features.items():
            values[name] = -1 if all_features else mask
        if self.generated_code:
            values["GENERATED_CODE"] = 1
        return [f"-D{name}={value}" for name, value in sorted(values.items())]


class DeviceCache(WeakCache):
    """The device resources of one back end, by the geometry or other object that owns them."""


class Backend(ABC):
    """A device on which kernels run.

    A DeviceArray with a structured dtype supports `len`, `nbytes` and slicing of its first axis.
    It does not support field access: on a GPU it is uint8, with a last axis of each struct's bytes.

    Attributes:
        name: "cpu", "cuda" or "optix".
        on_gpu: Whether device arrays are CuPy arrays.
        has_hardware_traversal: Whether kernels with `traversal` programs trace through OptiX.
        hardware: A description of the processor.
        threads: The number of threads that run concurrently.
        slots_per_thread: The number of work items that a scheduler should keep in flight for each
            thread, so that similar items can be grouped.
        slot_batch_size: The number of work items that a slot should take from a queue at once.
        launch_seconds: The target duration of a launch, which keeps the desktop and Ctrl-C
            responsive.
        preferred_batch_size: The number of work items that keeps every thread busy for many
            launches.
        cache: The back end's device resources.
        launch_gate: While one thread keeps it closed, other threads' GPU launches wait.
    """

    name: str
    on_gpu = False
    has_hardware_traversal = False
    hardware: str
    threads: int
    slots_per_thread: int
    slot_batch_size: int
    launch_seconds: float
    preferred_batch_size: int

    def __init__(self) -> None:
        self.cache = DeviceCache()
        self.launch_gate = LaunchGate()

    def __str__(self) -> str:
        return f"{self.name} ({self.hardware})"

    def get_kernel(self, spec: KernelSpec) -> Kernel:
        """Return the default variant of a kernel, which is compiled on first use."""
        return self.cache.get(self, spec, lambda: self.compile_kernel(spec, KernelVariant()))

    def has_kernel(self, spec: KernelSpec) -> bool:
        """Return whether `get_kernel` would return without compiling."""
        return self.cache.contains(self, spec)

    @abstractmethod
    def compile_kernel(self, spec: KernelSpec, variant: KernelVariant) -> Kernel:
        """Compile a kernel, or load it from the disk cache."""

    def compile_traversal_kernel(
        self, spec: KernelSpec, variant: KernelVariant, traversal_input: TraversalInput
    ) -> Kernel:
        """Compile a kernel that will only be launched on the geometry of `traversal_input`."""
        return self.compile_kernel(spec, variant)

    def prioritize_thread(self) -> AbstractContextManager[None]:
        """Return a context in which this thread's launches overtake those of other threads.

        They are not ordered with each other, so a thread calls `synchronize` before it passes on
        an array that a kernel wrote. A result of `to_device` may be passed on at once.
        """
        return nullcontext()

    @abstractmethod
    def synchronize(self) -> None:
        """Wait until every launch of this thread has finished."""

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        """Return an uninitialised device array."""

    @abstractmethod
    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        """Return a zero-filled device array."""

    @abstractmethod
    def get_free_bytes(self) -> int:
        """Return the device memory that is available for allocation."""

    @abstractmethod
    def to_device(self, array: DeviceArray, dtype: DTypeLike | None = None) -> DeviceArray:
        """Return a host or GPU array as a contiguous device array, copying only if necessary."""

    @abstractmethod
    def to_host(self, array: DeviceArray, dtype: DTypeLike | None = None) -> Array:
        """Return a device array as a NumPy array, copying only if necessary.

        An array of structs needs `dtype`, the structured dtype with which it was created.
        """

    def to_host_async(self, array: DeviceArray, dtype: DTypeLike) -> Any:
        """Return a host copy of `array`, which must not change again.

        If `dtype` differs from the array's, its bytes are reinterpreted as a 1-D array. The result
        may be an AsyncHostCopy, which another thread can complete while launches continue.
        """
        host_array = self.to_host(array)
        return host_array if host_array.dtype == dtype else host_array.reshape(-1).view(dtype)
