"""The device buffer of an OptiX launch: LaunchParams, the kernel's arguments and the tables."""

from ..arguments import KernelArguments, RawPointer

ALIGNMENT = 16
LAUNCH_BUFFER_BYTES = 8192  # twice CUDA's limit on the size of a kernel's arguments


def pack_launch_buffer(
    launch_params: KernelArguments,
    arguments: KernelArguments,
    tables: KernelArguments,
    first: int,
    address: int,
) -> bytes:
    """Return the contents of a launch buffer at the device address `address`.

    The copy of `launch_params` points to the copies of `arguments` and `tables` that follow it, and
    maps launch index 0 to the kernel index `first`.
    """
    argument_bytes = arguments.struct.tobytes()
    argument_bytes += bytes(-len(argument_bytes) % ALIGNMENT)
    arguments_address = address + launch_params.struct.nbytes
    header = launch_params.copy(
        first=first,
        params=RawPointer(arguments_address),
        geometry=RawPointer(arguments_address + len(argument_bytes)),
    )
    return header.struct.tobytes() + argument_bytes + tables.struct.tobytes()
