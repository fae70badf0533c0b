"""Fixtures that run the OptiX traversal code on a GPU, and on a CPU stub of the hardware."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.backends import cpu
from rayloupe.engine.backends.kernel_cache import SOURCE_DIRECTORY, get_cached_binary
from rayloupe.engine.backends.optix.launch_buffer import LAUNCH_BUFFER_BYTES, pack_launch_buffer
from rayloupe.engine.backends.optix.programs import MESH_PROGRAM_OPTIONS, MESH_PROGRAM_SOURCE
from rayloupe.engine.core.source_digest import get_kernel_digest

STUB_DIRECTORY = Path(__file__).with_name("stub")


class StubBuilder:
    """An AccelerationBuilder whose handles are addresses of the `Structure` in stub/optix.h."""

    def __init__(self):
        self._arrays = []

    def build_cube(self):
        return 0

    def build_instances(self, instances, ranges):
        return [
            self._create_structure(instances[first : first + count], field_index=0)
            for first, count in ranges
        ]

    def build_triangles(self, corners):
        return self._create_structure(np.ascontiguousarray(corners), field_index=1)

    def _create_structure(self, primitives, field_index):
        structure = np.array([0, 0, len(primitives)])
        structure[field_index] = primitives.ctypes.data
        self._arrays += [primitives, structure]
        return structure.ctypes.data


def compile_stub_pipeline(spec, variant):
    """Return a library with a kernel and all its programs, compiled against stub/optix.h."""
    intersections = ",".join(f"__intersection__{name}" for name in spec.traversal.intersections)
    options = [
        *variant.get_defines(min_capacity=cpu.MIN_CAPACITY, all_features=True),
        *(option for option in MESH_PROGRAM_OPTIONS if option.startswith("-D")),
        f"-DINTERSECTIONS={intersections}",
        "-O1",
    ]
    sources = spec.source, spec.traversal.source, MESH_PROGRAM_SOURCE

    def build(output):
        command = [*cpu.get_compiler_command(), *cpu.OPTIONS, *options, "-shared", "-fPIC"]
        command += [f"-I{STUB_DIRECTORY}", f"-I{SOURCE_DIRECTORY}", "-o", output, "-"]
        text = "".join(f'#include "{source}"\n' for source in sources)
        subprocess.run(command, input=text, text=True, check=True)

    key = [*map(get_kernel_digest, sources), *options, (STUB_DIRECTORY / "optix.h").read_text()]
    return ctypes.CDLL(str(get_cached_binary(f"stub_{spec.name}", ".so", key, build)))


class StubOptixBackend(cpu.CpuBackend):
    has_hardware_traversal = True

    def compile_traversal_kernel(self, spec, variant, traversal_input):
        if spec.traversal is None:
            return self.compile_kernel(spec, variant)
        library = compile_stub_pipeline(spec, variant)
        launch_symbol = ctypes.addressof(ctypes.c_char.in_dll(library, "launch"))
        launch_params = traversal_input.scene.get_launch_params(StubBuilder())

        def launch(arguments, first, end):
            buffer = ctypes.create_string_buffer(LAUNCH_BUFFER_BYTES)
            buffer.raw = pack_launch_buffer(
                launch_params, arguments, traversal_input.tables, first, ctypes.addressof(buffer)
            )
            ctypes.memmove(launch_symbol, buffer, launch_params.struct.nbytes)
            getattr(library, spec.name)(
                ctypes.c_void_p(arguments.struct.ctypes.data),
                ctypes.byref(ctypes.c_int64(first)),
                ctypes.c_int64(end),
                ctypes.c_int64(1),
            )

        return launch


@pytest.fixture(params=["stub", "optix"])
def backend_pair(request):
    """A back end with OptiX traversal, and its counterpart that uses the software BVH."""
    if request.param == "stub":
        return StubOptixBackend(1), engine.select_backend("cpu")
    try:
        return engine.select_backend("optix"), engine.select_backend("cuda")
    except engine.MissingRequirementError as error:
        pytest.skip(str(error))
