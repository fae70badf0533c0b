"""Benchmarks whole commands, including interpreter start-up and file input and output."""

import subprocess
import sys
from collections.abc import Iterator

import msgspec
import numpy as np

from ...engine import RayloupeError
from ...engine.core.errors import get_last_line
from ...engine.diagnostics.benchmarks.context import (
    BenchmarkContext,
    BenchmarkScene,
    format_image_size,
)
from ...engine.diagnostics.benchmarks.features import generate_random_rays
from ...engine.diagnostics.benchmarks.timing import Timing
from ...engine.storage.files import create_temp_directory

OVERLAPS_FOUND_STATUS = 1  # the exit status of `rayloupe overlaps`


def measure_command(context: BenchmarkContext, *arguments: object) -> float:
    """Return the shorter of two runs in seconds, because the first may fill a cache."""

    def run_command() -> None:
        command = [sys.executable, "-P", "-m", "rayloupe.viewer", *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        if process.returncode and (arguments[0], process.returncode) != (
            "overlaps",
            OVERLAPS_FOUND_STATUS,
        ):
            last_line = get_last_line(process.stderr)
            raise RayloupeError(f"`rayloupe {arguments[0]}` failed: {last_line}")

    first_seconds = context.stopwatch.measure_once(run_command)
    return (
        first_seconds
        if context.tiny
        else min(first_seconds, context.stopwatch.measure_once(run_command))
    )


def get_backend_flags(context: BenchmarkContext) -> list[object]:
    backend = context.backend
    return ["--backend", backend.name, *(() if backend.on_gpu else ("--threads", backend.threads))]


def benchmark_commands(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    backend = context.backend
    size = format_image_size(context.image_size)
    count = context.select_count(cpu=100_000, gpu=1_000_000, tiny=100)
    backend_arguments = get_backend_flags(context)
    with create_temp_directory() as directory:
        rays_path, torch_path, output_path = (
            directory / name for name in ("rays.npz", "torch.json", "out")
        )
        np.savez(rays_path, allow_pickle=False, **generate_random_rays(scene, backend, count))
        arguments_by_task: dict[str, list[object]] = {
            "info": [],
            "convert": ["-o", output_path],
            f"render, {size}": [
                "--size",
                size,
                "-o",
                output_path.with_suffix(".png"),
                *backend_arguments,
            ],
            f"trace, {count:,} rays": [
                rays_path,
                "-o",
                output_path.with_suffix(".npz"),
                *backend_arguments,
            ],
            "overlaps": backend_arguments,
        }
        if scene.torch:
            torch_path.write_bytes(msgspec.json.encode(scene.torch))
            source_arguments = ["--torch", torch_path, "--count", count]
            output_arguments = ["-o", output_path.with_suffix(".event"), "--overwrite"]
            arguments_by_task[f"simulate, {count:,} photons"] = [
                *source_arguments,
                *output_arguments,
                *backend_arguments,
            ]
        for name, arguments in arguments_by_task.items():
            seconds = measure_command(context, name.partition(",")[0], scene.source, *arguments)
            yield scene.create_duration(f"rayloupe {name}", seconds)
