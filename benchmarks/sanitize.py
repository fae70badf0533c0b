"""Run every kernel on small geometries, with assertions and exactly the required stack sizes.

On the CPU it compiles with AddressSanitizer and UBSan, whose library must be loaded first:

\b
LD_PRELOAD="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)" \\
  ASAN_OPTIONS=detect_leaks=0 python benchmarks/sanitize.py

On a GPU, run it once to compile, and then:

\b
compute-sanitizer --error-exitcode 1 python benchmarks/sanitize.py --backend cuda

It prints the name of each kernel that was launched.
"""

import copy
import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import click

from rayloupe import engine
from rayloupe.engine.backends import KernelVariant, cpu
from rayloupe.engine.optics import photon_kernels
from rayloupe.engine.storage.files import create_temp_directory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.kernel_cases import KERNEL_CASES, create_exhaustive_gdml, create_minimal_gdml

SANITIZER_OPTIONS = (
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "-g1",
    # Optimisation and inlining take nearly all of the compilation time.
    "-O0",
    "-Dalways_inline=unused",
    "-Dflatten=unused",
)


def enable_kernel_checks(short_stack):
    """Enable KERNEL_ASSERT, and use exact stack sizes: rounding them up would hide an overrun."""
    get_rounded_defines = KernelVariant.get_defines

    def get_exact_defines(variant, **options):
        sizes = {name: size - (name == short_stack) for name, size in variant.capacities.items()}
        return [
            *get_rounded_defines(replace(variant, capacities={}), **options),
            "-DKERNEL_ASSERTIONS",
            *(f"-D{name}={size}" for name, size in sorted(sizes.items())),
        ]

    KernelVariant.get_defines = get_exact_defines


def record_launches(backend_class):
    """Return a set to which each kernel's name is added when it is launched."""
    launched_names = set()
    compile_kernel = backend_class.compile_kernel

    def compile_recording_kernel(backend, spec, variant):
        kernel = compile_kernel(backend, spec, variant)

        def launch(arguments, first, end):
            if end > first:
                launched_names.add(spec.name)
            kernel(arguments, first, end)

        return launch

    backend_class.compile_kernel = compile_recording_kernel
    return launched_names


def run_kernel_cases(geometry, backend):
    """On a GPU the cases compile in parallel, each with its own geometry and cache entries."""
    with ThreadPoolExecutor(cpu.get_usable_core_count() if backend.on_gpu else 1) as pool:
        futures = [pool.submit(case, copy.copy(geometry), backend) for case in KERNEL_CASES]
    for future in futures:
        future.result()
    backend.synchronize()


@click.command(help=__doc__)
@click.option("--backend", "backend_name", default="cpu")
@click.option("--short", "short_stack", help="A stack to shorten by one entry, to test the checks.")
def main(backend_name, short_stack):
    warnings.simplefilter("ignore")
    backend = engine.select_backend(backend_name)
    enable_kernel_checks(short_stack)
    photon_kernels.prefers_float_stage = lambda _: True  # its suspended tracks run the other stage
    launched_names = record_launches(type(backend))
    if backend.on_gpu:
        import cupy

        cupy.cuda.set_allocator(None)  # an overrun would stay within the pool's blocks
    else:
        cpu.OPTIONS += SANITIZER_OPTIONS
        os.environ.pop("LD_PRELOAD", None)  # the compiler itself needs no sanitizer
    with create_temp_directory() as directory:
        path = directory / "geometry.gdml"
        for text in (create_exhaustive_gdml(), create_minimal_gdml()):
            path.write_text(text)
            run_kernel_cases(engine.load(path, cache=False), backend)
    print(*sorted(launched_names))


if __name__ == "__main__":
    main()
