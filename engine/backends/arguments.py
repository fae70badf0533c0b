"""Kernel parameter structs that type-check and keep alive the arrays that they point to."""

import math
from dataclasses import dataclass
from functools import cache
from struct import Struct
from typing import Any

import numpy as np

from ..core.arrays import Array, DeviceArray, get_array_address
from .header_parser import HeaderError
from .structs import Precision, get_declarations, get_dtypes, get_pointee_dtypes

_POINTER_FORMAT = Struct("=Q")


@dataclass(frozen=True, slots=True)
class RawPointer:
    """A value for a pointer field that bypasses the type check.

    `target` is a contiguous array of any dtype, which is kept alive, or the address of memory that
    the caller keeps valid, such as a mapped OpenGL buffer.
    """

    target: DeviceArray | int

    @property
    def address(self) -> int:
        return self.target if isinstance(self.target, int) else get_array_address(self.target)


@dataclass(frozen=True, slots=True)
class _PointerField:
    offset: int  # in bytes
    first: int  # index among the pointers of its struct, counting those of nested structs
    length: int | None  # of an array of pointers
    element_dtype: np.dtype[Any] | None  # None for `void*`


@dataclass(frozen=True, slots=True)
class _NestedField:
    """A struct field that contains pointers."""

    offset: int
    first: int
    layout: "_Layout"


@dataclass(frozen=True, slots=True)
class _Layout:
    name: str
    precision: Precision | None  # None if neither the struct nor its pointees use `real`
    dtype: np.dtype[Any]
    pointer_count: int
    fields: dict[str, _PointerField | _NestedField]  # omits fields without pointers


@cache
def _depends_on_precision(type_name: str) -> bool:
    struct = get_declarations().get(type_name)
    if struct is None:
        return type_name in ("real", "vec3")
    return any(_depends_on_precision(field.type_name) for field in struct.fields)


@cache
def _get_layout(struct: str, precision: Precision) -> _Layout:
    """Return the layout of `struct`. Compatible layouts are the same object."""
    depends_on_precision = _depends_on_precision(struct)
    if precision != "double" and not depends_on_precision:
        return _get_layout(struct, "double")
    dtype = get_dtypes(precision)[struct]
    offsets: Any = dtype.fields
    pointee_dtypes = get_pointee_dtypes(struct, precision)
    fields: dict[str, _PointerField | _NestedField] = {}
    pointer_count = 0
    for field in get_declarations()[struct].fields:
        shape = dtype[field.name].shape
        offset = offsets[field.name][1]
        if field.is_pointer:
            length = math.prod(shape) if shape else None
            element_dtype = pointee_dtypes.get(field.name)
            fields[field.name] = _PointerField(offset, pointer_count, length, element_dtype)
            pointer_count += math.prod(shape)
        elif field.type_name in get_declarations():
            nested = _get_layout(field.type_name, precision)
            if nested.pointer_count and shape:
                raise HeaderError(f"{struct}.{field.name}: array elements cannot contain pointers")
            if nested.pointer_count:
                fields[field.name] = _NestedField(offset, pointer_count, nested)
                pointer_count += nested.pointer_count
    layout_precision = precision if depends_on_precision else None
    return _Layout(struct, layout_precision, dtype, pointer_count, fields)


def _has_element_dtype(array: DeviceArray, dtype: np.dtype[Any]) -> bool:
    if array.dtype == dtype:
        return True
    # CuPy has no structured dtypes, so a GPU array of structs has a last axis of bytes.
    return (
        dtype.names is not None
        and not isinstance(array, np.ndarray)
        and array.dtype == np.uint8
        and array.shape[-1:] == (dtype.itemsize,)
    )


class KernelArguments:
    """An instance of a struct from a records.h, whose fields are accessed by name.

    The value of a field depends on its type:

    - A pointer takes a contiguous array of its element type, a RawPointer, or None for null. The
      array is kept alive until the field is reassigned, and reading the field returns it.
    - An array of pointers takes a sequence with one such value for each element.
    - A struct that contains pointers takes a KernelArguments, which is copied. Reading the field
      returns a view, so `arguments["film"]["width"] = 8` modifies `arguments`.
    - Any other field behaves as in a NumPy structured array.

    Attributes:
        struct: The bytes that a kernel receives, as a 0-dimensional structured array.
    """

    __slots__ = ("_bytes", "_first", "_layout", "_targets", "struct")

    struct: Array
    _bytes: memoryview  # of `struct`; copying bytes is much faster than copying NumPy fields
    _layout: _Layout
    _targets: list[Any]  # the value of each pointer; a view shares its parent's list
    _first: int  # index in `_targets` of this struct's first pointer

    def __init__(self, struct: str, precision: Precision = "double", /, **fields: Any) -> None:
        """Create the struct named `struct`. Fields that are not in `fields` are zero or null."""
        layout = _get_layout(struct, precision)
        self._bind(layout, bytearray(layout.dtype.itemsize), [None] * layout.pointer_count, 0)
        for name, value in fields.items():
            self[name] = value

    def _bind(
        self, layout: _Layout, buffer: bytearray | memoryview, targets: list[Any], first: int
    ) -> "KernelArguments":
        self._layout = layout
        self._bytes = memoryview(buffer)
        self._targets = targets
        self._first = first
        self.struct = np.ndarray((), layout.dtype, self._bytes)
        return self

    def __getitem__(self, name: str) -> Any:
        field = self._layout.fields.get(name)
        if field is None:
            return self.struct[name]
        first = self._first + field.first
        if isinstance(field, _NestedField):
            view = object.__new__(KernelArguments)
            return view._bind(field.layout, self._get_bytes(field), self._targets, first)
        if field.length is None:
            return self._targets[first]
        return tuple(self._targets[first : first + field.length])

    def __setitem__(self, name: str, value: Any) -> None:
        field = self._layout.fields.get(name)
        if field is None:
            self.struct[name] = value.struct if isinstance(value, KernelArguments) else value
        elif isinstance(field, _NestedField):
            self._set_nested(name, field, value)
        elif field.length is None:
            address = self._get_checked_address(name, field, value)
            _POINTER_FORMAT.pack_into(self._bytes, field.offset, address)
            self._targets[self._first + field.first] = value
        else:
            self._set_pointer_array(name, field, list(value))

    def update(self, **fields: Any) -> None:
        for name, value in fields.items():
            self[name] = value

    def copy(self, **fields: Any) -> "KernelArguments":
        """Return a copy that points to the same arrays, with `fields` replaced."""
        arguments = object.__new__(KernelArguments)
        arguments._bind(self._layout, bytearray(self._bytes), self._get_targets(), 0)
        arguments.update(**fields)
        return arguments

    def _get_bytes(self, field: _NestedField) -> memoryview:
        return self._bytes[field.offset : field.offset + field.layout.dtype.itemsize]

    def _get_targets(self) -> list[Any]:
        return self._targets[self._first : self._first + self._layout.pointer_count]

    def _set_targets(self, first: int, targets: list[Any]) -> None:
        first += self._first
        self._targets[first : first + len(targets)] = targets

    def _set_nested(self, name: str, field: _NestedField, value: Any) -> None:
        if not isinstance(value, KernelArguments) or value._layout is not field.layout:
            is_arguments = isinstance(value, KernelArguments)
            actual = _describe_layout(value._layout) if is_arguments else type(value).__name__
            raise TypeError(
                f"{self._layout.name}.{name} must be {_describe_layout(field.layout)}, got {actual}"
            )
        self._get_bytes(field)[:] = value._bytes
        self._set_targets(field.first, value._get_targets())

    def _set_pointer_array(self, name: str, field: _PointerField, values: list[Any]) -> None:
        if len(values) != field.length:
            raise ValueError(
                f"{self._layout.name}.{name} must have {field.length} pointers, got {len(values)}"
            )
        addresses = [self._get_checked_address(name, field, value) for value in values]
        self.struct[name].flat[:] = addresses
        self._set_targets(field.first, values)

    def _get_checked_address(self, name: str, field: _PointerField, value: Any) -> int:
        if value is None:
            return 0
        if isinstance(value, RawPointer):
            return value.address
        if isinstance(value, np.generic) or not hasattr(value, "flags"):
            problem = f"an array, a RawPointer or None, got {type(value).__name__}"
        elif field.element_dtype is not None and not _has_element_dtype(value, field.element_dtype):
            problem = f"an array of dtype {field.element_dtype}, got {value.dtype}"
        elif not value.flags.c_contiguous:
            problem = f"C-contiguous, got shape {value.shape} and strides {value.strides}"
        else:
            return get_array_address(value)
        raise TypeError(f"{self._layout.name}.{name} must be {problem}")


def _describe_layout(layout: _Layout) -> str:
    precision = f", '{layout.precision}'" if layout.precision else ""
    return f"KernelArguments('{layout.name}'{precision})"
