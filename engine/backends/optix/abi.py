"""The layouts and constants of OptiX's ABI 87 (OptiX 8.0), which drivers from 535 on provide."""

from ctypes import (
    CFUNCTYPE,
    Structure,
    Union,
    c_char,
    c_char_p,
    c_int,
    c_size_t,
    c_uint,
    c_uint64,
    c_void_p,
)

import numpy as np

ABI_VERSION = 87
FUNCTION_COUNT = 48
RECORD_BYTES = 32  # of one entry in a shader binding table
BUFFER_ALIGNMENT = 128

TRIANGLES, BOXES, INSTANCES = 0x2141, 0x2142, 0x2143  # OptixBuildInputType
FLOAT3 = 0x2121  # OptixVertexFormat
BUILD = 0x2161  # OptixBuildOperation
PREFER_FAST_TRACE = 4  # OptixBuildFlags
NO_ANY_HIT, SINGLE_ANY_HIT = 1, 2  # OptixGeometryFlags
RAYGEN, MISS, HIT_GROUP, CALLABLES = 0x2421, 0x2422, 0x2424, 0x2425  # OptixProgramGroupKind
SINGLE_GAS, SINGLE_LEVEL_INSTANCING = 1, 2  # OptixTraversableGraphFlags

LogCallback = CFUNCTYPE(None, c_uint, c_char_p, c_char_p, c_void_p)

INSTANCE = np.dtype(
    [
        ("transform", "f4", (3, 4)),
        ("id", "u4"),
        ("hit_group", "u4"),
        ("visibility", "u4"),
        ("flags", "u4"),
        ("handle", "u8"),
        ("padding", "u8"),
    ]
)


class ContextOptions(Structure):
    _fields_ = (
        ("log", LogCallback),
        ("log_data", c_void_p),
        ("log_level", c_int),
        ("validation", c_uint),
    )


class TriangleArray(Structure):
    _fields_ = (
        ("buffers", c_void_p),
        ("count", c_uint),  # of vertices
        ("format", c_uint),
        ("stride", c_uint),
        ("indices", c_uint64),
        ("index_layout", c_uint * 3),
        ("transform", c_uint64),
        ("flags", c_void_p),
        ("record_count", c_uint),
    )


class BoxArray(Structure):
    _fields_ = (
        ("buffers", c_void_p),
        ("count", c_uint),
        ("stride", c_uint),
        ("flags", c_void_p),
        ("record_count", c_uint),
    )


class InstanceArray(Structure):
    _fields_ = (("instances", c_uint64), ("count", c_uint), ("stride", c_uint))


class Primitives(Union):
    _fields_ = (
        ("triangles", TriangleArray),
        ("boxes", BoxArray),
        ("instances", InstanceArray),
        ("padding", c_char * 1024),
    )


class BuildInput(Structure):
    _fields_ = (("kind", c_uint), ("primitives", Primitives))


class BuildOptions(Structure):
    _fields_ = (("flags", c_uint), ("operation", c_uint), ("motion", c_uint * 3))


class BufferSizes(Structure):
    _fields_ = (("output", c_size_t), ("scratch", c_size_t), ("update", c_size_t))


class ModuleOptions(Structure):
    _fields_ = (
        ("max_registers", c_int),
        ("optimisation", c_uint),
        ("debugging", c_uint),
        ("bound_values", c_void_p),
        ("counts", c_uint * 2),
        ("payload_types", c_void_p),
    )


class PipelineOptions(Structure):
    _fields_ = (
        ("motion_blur", c_int),
        ("graph_flags", c_uint),
        ("payload_words", c_int),
        ("attribute_words", c_int),
        ("exceptions", c_uint),
        ("launch_name", c_char_p),
        ("primitive_kinds", c_uint),
        ("micromaps", c_int),
    )


class Program(Structure):
    _fields_ = (("module", c_void_p), ("name", c_char_p))


class ProgramGroup(Structure):
    _fields_ = (
        ("kind", c_uint),
        ("flags", c_uint),
        ("main", Program),  # in a hit group, the closest-hit program
        ("any_hit", Program),  # in a callables group, the continuation callable
        ("intersection", Program),
    )


class RecordRange(Structure):
    _fields_ = (("address", c_uint64), ("stride", c_uint), ("count", c_uint))


class BindingTable(Structure):
    _fields_ = (
        ("raygen", c_uint64),
        ("exception", c_uint64),
        ("misses", RecordRange),
        ("hit_groups", RecordRange),
        ("callables", RecordRange),
    )


class StackSizes(Structure):
    _fields_ = (
        ("raygen", c_uint),
        ("miss", c_uint),
        ("closest_hit", c_uint),
        ("any_hit", c_uint),
        ("intersection", c_uint),
        ("callable", c_uint),
        ("direct_callable", c_uint),
    )
