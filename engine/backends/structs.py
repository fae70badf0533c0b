"""NumPy dtypes and constants derived from every cuda/*/*records.h, their only declaration."""

from collections.abc import Iterable, Mapping
from functools import cache
from graphlib import TopologicalSorter
from typing import Any, Literal, TypeAlias

import numpy as np

from ..core.arrays import Array
from .header_parser import Header, HeaderError, StructDeclaration, parse_header
from .kernel_cache import SOURCE_DIRECTORY

Precision: TypeAlias = Literal["float", "double"]  # the C++ type of `real`

POINTER_DTYPE = np.dtype(np.uint64)


@cache
def load_headers() -> dict[str, Header]:
    """Return every records.h by its path relative to cuda/, each after those that it includes."""
    headers = {}
    for path in sorted(SOURCE_DIRECTORY.glob("*/*records.h")):
        name = path.relative_to(SOURCE_DIRECTORY).as_posix()
        headers[name] = parse_header(path.read_text(encoding="utf-8"), name)
    includes = {name: header.includes for name, header in headers.items()}
    order = TopologicalSorter(includes).static_order()
    return {name: headers[name] for name in order if name in headers}


def _merge_unique(items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    merged = {}
    for name, value in items:
        if name in merged:
            raise HeaderError(f"'{name}' is declared in more than one records.h")
        merged[name] = value
    return merged


@cache
def get_constants() -> dict[str, int]:
    """Return the value of every enumerator, by name."""
    headers = load_headers().values()
    return _merge_unique(item for header in headers for item in header.constants.items())


@cache
def get_declarations() -> dict[str, StructDeclaration]:
    """Return the declaration of every struct by name, each after the structs that it uses."""
    headers = load_headers().values()
    return _merge_unique((struct.name, struct) for header in headers for struct in header.structs)


def _get_builtin_dtypes(precision: Precision) -> dict[str, np.dtype[Any]]:
    """Return the dtypes of the types in cuda/core and cuda/geometry/wide.h."""
    real = np.float32 if precision == "float" else np.float64
    return {
        "int": np.dtype(np.int32),
        "unsigned": np.dtype(np.uint32),
        "uint16": np.dtype(np.uint16),
        "int64": np.dtype(np.int64),
        "uint64": np.dtype(np.uint64),
        "float": np.dtype(np.float32),
        "double": np.dtype(np.float64),
        "real": np.dtype(real),
        "vec3": np.dtype((real, 3)),
        "fvec3": np.dtype((np.float32, 3)),
        "dvec3": np.dtype((np.float64, 3)),
        "wide": np.dtype(np.float64),
        "wvec3": np.dtype((np.float64, 3)),
        "dray": np.dtype((np.float64, (2, 3))),
    }


def _resolve_length(length: str, constants: Mapping[str, int], location: str) -> int:
    if length.isdigit():
        return int(length)
    if length not in constants:
        raise HeaderError(f"{location}: the array length '{length}' is not an enumerator")
    return constants[length]


def compute_dtypes(
    structs: Iterable[StructDeclaration], constants: Mapping[str, int], precision: Precision
) -> dict[str, np.dtype[Any]]:
    """Return the dtype of each of `structs`, with the padding that a C++ compiler inserts."""
    dtypes = _get_builtin_dtypes(precision)
    alignments = {name: dtype.base.itemsize for name, dtype in dtypes.items()}
    struct_dtypes = {}
    for struct in structs:
        formats, offsets = [], []
        size = 0
        struct_alignment = struct.alignment
        for field in struct.fields:
            location = f"{struct.name}.{field.name}"
            is_void_pointer = field.is_pointer and field.type_name == "void"
            if field.type_name not in dtypes and not is_void_pointer:
                raise HeaderError(f"{location}: unknown type '{field.type_name}'")
            element = POINTER_DTYPE if field.is_pointer else dtypes[field.type_name]
            alignment = element.itemsize if field.is_pointer else alignments[field.type_name]
            shape = tuple(_resolve_length(length, constants, location) for length in field.lengths)
            formats.append(np.dtype((element.base, shape + element.shape)))
            offsets.append(size + -size % alignment)
            size = offsets[-1] + formats[-1].itemsize
            struct_alignment = max(struct_alignment, alignment)
        layout: Any = {
            "names": [field.name for field in struct.fields],
            "formats": formats,
            "offsets": offsets,
            "itemsize": size + -size % struct_alignment,
        }
        struct_dtypes[struct.name] = dtypes[struct.name] = np.dtype(layout)
        alignments[struct.name] = struct_alignment
    return struct_dtypes


@cache
def get_dtypes(precision: Precision) -> dict[str, np.dtype[Any]]:
    """Return the dtype of every struct, by name."""
    return compute_dtypes(get_declarations().values(), get_constants(), precision)


def get_pointee_dtypes(struct: str, precision: Precision) -> dict[str, np.dtype[Any]]:
    """Return the array dtype for each pointer field of `struct`, except `void*` fields.

    For a pointer to vectors, this is the dtype of their components.
    """
    dtypes = _get_builtin_dtypes(precision) | get_dtypes(precision)
    return {
        field.name: dtypes[field.type_name].base
        for field in get_declarations()[struct].fields
        if field.is_pointer and field.type_name != "void"
    }


def create_struct(struct: str, precision: Precision = "double", /, **fields: Any) -> Array:
    """Return one `struct` as a 0-dimensional array. Omitted fields are zero.

    For a struct that contains pointers, use KernelArguments.
    """
    array = np.zeros((), get_dtypes(precision)[struct])
    for name, value in fields.items():
        array[name] = value
    return array
