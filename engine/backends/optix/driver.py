"""ctypes bindings for the OptiX library that is part of NVIDIA's driver."""

import ctypes
import logging
from contextlib import suppress
from ctypes import CFUNCTYPE, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from os import fsencode
from typing import Any

from ...core.errors import DeviceMemoryError, MissingRequirementError
from ...storage.files import get_cache_directory
from . import abi

LIBRARY = "libnvoptix.so.1"
DRIVER_HINT = (
    "OptiX comes with NVIDIA's driver, from version 535. In a container, add graphics to "
    "NVIDIA_DRIVER_CAPABILITIES"
)
LOG_LEVEL_ERROR = 2
MAX_MESSAGE_LENGTH = 2000

_P, _N, _U = c_void_p, c_size_t, c_uint
# For each function: its index in OptixFunctionTable, then its argument types.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "create_context": (2, _P, _P, _P),
    "set_cache_directory": (7, _P, _P),
    "create_module": (12, _P, _P, _P, _P, _N, _P, _P, _P),
    "create_groups": (18, _P, _P, _U, _P, _P, _P, _P),
    "get_stack_sizes": (20, _P, _P, _P),
    "create_pipeline": (21, _P, _P, _P, _P, _U, _P, _P, _P),
    "set_stack_size": (23, _P, _U, _U, _U, _U),
    "get_buffer_sizes": (24, _P, _P, _P, _U, _P),
    "build": (25, _P, _P, _P, _P, _U, c_uint64, _N, c_uint64, _N, _P, _P, _U),
    "pack_record": (38, _P, _P),
    "launch": (39, _P, _P, c_uint64, _N, _P, _U, _U, _U),
}


def load_function_table() -> list[int]:
    """Return the addresses in OptixFunctionTable."""
    try:
        query = ctypes.CDLL(LIBRARY).optixQueryFunctionTable
    except (OSError, AttributeError) as error:
        raise MissingRequirementError(f"{error}. {DRIVER_HINT}") from error
    table = (c_uint64 * abi.FUNCTION_COUNT)()
    if query(abi.ABI_VERSION, 0, None, None, table, c_size_t(ctypes.sizeof(table))):
        raise MissingRequirementError(
            f"the driver does not support OptiX ABI {abi.ABI_VERSION}. {DRIVER_HINT}"
        )
    return list(table)


class Driver:
    """An OptiX context in the current CUDA context, which lasts as long as the process."""

    def __init__(self) -> None:
        table = load_function_table()
        self._get_error_string = CFUNCTYPE(c_char_p, c_int)(table[1])
        self._functions = {
            name: CFUNCTYPE(c_int, *argument_types)(table[index])
            for name, (index, *argument_types) in FUNCTIONS.items()
        }
        self._last_log_message = ""
        self._options = abi.ContextOptions(
            abi.LogCallback(self._record_log_message), None, LOG_LEVEL_ERROR
        )
        self.context = c_void_p()
        self.call("create_context", None, byref(self._options), byref(self.context))
        with suppress(MissingRequirementError):  # without a cache, each process recompiles
            self.call("set_cache_directory", self.context, fsencode(get_cache_directory("optix")))

    def _record_log_message(self, level: int, tag: bytes, message: bytes, _: object) -> None:
        self._last_log_message = message.decode(errors="replace").strip()
        logging.getLogger("rayloupe").debug("OptiX: %s", self._last_log_message)

    def call(self, name: str, *arguments: object) -> None:
        """Call the function `name` of FUNCTIONS, and raise an error if it fails."""
        status = self._functions[name](*arguments)
        if not status:
            return
        message = self._last_log_message[:MAX_MESSAGE_LENGTH]
        self._last_log_message = ""
        error_type = DeviceMemoryError if "out of memory" in message else MissingRequirementError
        description = self._get_error_string(status).decode()
        raise error_type(f"OptiX failed in {name}: {description}. {message}".strip())
