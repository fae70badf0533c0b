"""User-facing errors, which are reported as a message without a traceback."""


class RayloupeError(Exception):
    """The base class of user-facing errors. The command line prints one and exits with status 2."""


class InputError(RayloupeError, ValueError):
    """A file or an argument is invalid, or exceeds a documented limit."""


class ArgumentTypeError(InputError, TypeError):
    """An argument has the wrong type, or does not fit the function's signature."""


class MissingRequirementError(RayloupeError):
    """A requirement, such as a compiler, a GPU or a display, is not available."""


class DeviceMemoryError(MissingRequirementError, MemoryError):
    """The GPU has too little free memory."""


CUDA_OUT_OF_MEMORY = 2  # the status code in both the driver API and the runtime API


def format_user_error(error: Exception) -> str | None:
    """Return the message to show for `error`, or None if it is an internal error."""
    if isinstance(error, RayloupeError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    # Any CuPy operation can raise these. CuPy is optional, so its classes cannot be imported.
    if type(error).__module__.startswith("cupy"):
        status = getattr(error, "status", None)
        if isinstance(error, MemoryError) or status == CUDA_OUT_OF_MEMORY:
            return f"the GPU has too little free memory ({error}). Free some, or use --backend cpu"
        if status is not None:
            return f"CUDA failed ({error}). Update the GPU's driver, or use --backend cpu"
    if isinstance(error, MemoryError):
        return "this machine has too little memory for the operation"
    return None


def get_last_line(output: str) -> str:
    """Return the last line of `output`, which usually gives the cause of a process's failure."""
    return output.strip().rpartition("\n")[2]
