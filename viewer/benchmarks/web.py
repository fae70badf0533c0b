"""Benchmarks `rayloupe view --web`: orbiting with all panels, locally and through a slow link."""

import asyncio
import math
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import numpy as np

from ...engine import MissingRequirementError
from ...engine.core.errors import get_last_line
from ...engine.diagnostics.benchmarks.context import (
    BenchmarkContext,
    BenchmarkScene,
    format_image_size,
)
from ...engine.diagnostics.benchmarks.timing import Timing
from ...engine.storage.files import create_temp_directory
from ..remote.protocol import Button, Move, Resize, Update
from .commands import get_backend_flags

if TYPE_CHECKING:
    from .web_client import WebClient

CANVAS_SIZE = (1920, 1080)
TINY_CANVAS_SIZE = (400, 160)  # leaves a viewport between the panels
RELAY_BITS_PER_SECOND = 20e6
RELAY_ROUND_TRIP_SECONDS = 0.05
INPUT_INTERVAL_SECONDS = 1 / 120
DRAG_RADIUS = 0.08  # of the canvas's height; the cursor follows a circle
DRAG_RADIANS_PER_SECOND = 3.0
WARM_UP_SECONDS, MEASURED_SECONDS = 0.5, 2.0
TINY_SECONDS = 0.3

Measurement = tuple[str, float, str]  # task, value and unit


@contextmanager
def _start_web_server(*arguments: object) -> Iterator[str]:
    """Yield the URL of a `rayloupe view --web` process that has the default layout."""
    command = [sys.executable, "-P", "-m", "rayloupe.viewer", "view", "--web", *map(str, arguments)]
    with (
        create_temp_directory() as directory,
        (directory / "log").open("w") as log,
        subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=os.environ | {"XDG_STATE_HOME": str(directory)},
        ) as process,
    ):
        try:
            assert process.stdout
            if not (url := process.stdout.readline().strip()):
                raise MissingRequirementError(get_last_line((directory / "log").read_text()))
            yield url
        finally:
            process.terminate()


async def _drag_cursor(
    client: "WebClient", size: tuple[int, int], seconds: float, send_times: dict[int, float]
) -> None:
    """Drag in a circle, and record when each Move was sent. Its serial is that time in µs."""
    radius = DRAG_RADIUS * size[1]
    await client.send(Move(size[0] / 2, size[1] / 2))
    await client.send(Button("left", True))
    start_time = time.perf_counter()
    while True:
        now = time.perf_counter()
        angle = DRAG_RADIANS_PER_SECOND * (now - start_time)
        x, y = radius * math.sin(angle), radius * (1 - math.cos(angle))
        send_times[serial := int(1e6 * now)] = now
        await client.send(Move(size[0] / 2 + x, size[1] / 2 + y, serial))
        if now > start_time + seconds:
            break
        await asyncio.sleep(INPUT_INTERVAL_SECONDS - (now - start_time) % INPUT_INTERVAL_SECONDS)
    await client.send(Button("left", False))


async def _measure_orbit(url: str, size: tuple[int, int], *, tiny: bool) -> list[Measurement]:
    from .web_client import open_web_client

    warm_up_seconds, seconds = (0.0, TINY_SECONDS) if tiny else (WARM_UP_SECONDS, MEASURED_SECONDS)
    send_times: dict[int, float] = {}
    arrivals: list[tuple[float, Update]] = []
    async with open_web_client(url) as client:
        await client.send(Resize(*size, 1.0))
        while not ((update := await client.receive_update()).is_exact and update.size == size):
            pass
        drag = asyncio.create_task(
            _drag_cursor(client, size, warm_up_seconds + seconds, send_times)
        )
        while True:
            update = await client.receive_update()
            arrivals.append((time.perf_counter(), update))
            if drag.done() and update.is_exact and update.input_serial == max(send_times):
                break
    input_serials, input_times = np.array(list(send_times.items())).T
    is_measured = input_times >= input_times[0] + warm_up_seconds
    arrival_times = np.array([arrival_time for arrival_time, _ in arrivals])
    serials = [update.input_serial for _, update in arrivals]
    # For each input, the first update that includes it. Those are the frames that count.
    indices = np.searchsorted(serials, input_serials[is_measured])
    latencies = 1e3 * (arrival_times[indices] - input_times[is_measured])
    patches = [arrivals[index][1].patches for index in np.unique(indices)]
    scales = [max((patch.scale for patch in frame), default=1) for frame in patches]
    byte_count = sum(patch.byte_count for frame in patches for patch in frame)
    return [
        ("orbiting", len(patches) / seconds, "frames/s"),
        ("latency, median", float(np.median(latencies)), "ms"),
        ("latency, 95th percentile", float(np.percentile(latencies, 95)), "ms"),
        ("traffic", 8e-6 * byte_count / seconds, "Mbit/s"),
        ("resolution", 100 / float(np.median(scales)), "% of the width"),
        ("stop to lossless", 1e3 * (arrival_times[-1] - input_times[-1]), "ms"),
    ]


async def _measure_relayed_orbit(
    url: str, size: tuple[int, int], *, tiny: bool
) -> list[Measurement]:
    from .web_client import open_relay

    parts = urlsplit(url)
    assert parts.port
    async with open_relay(parts.port, RELAY_BITS_PER_SECOND, RELAY_ROUND_TRIP_SECONDS) as port:
        relay_url = parts._replace(netloc=f"127.0.0.1:{port}").geturl()
        return await _measure_orbit(relay_url, size, tiny=tiny)


def benchmark_web(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    size = TINY_CANVAS_SIZE if context.tiny else CANVAS_SIZE
    links = {"local": _measure_orbit, "20 Mbit/s, 50 ms": _measure_relayed_orbit}
    with _start_web_server(scene.source, *get_backend_flags(context)) as url:
        for link, measure in links.items():
            for task, value, unit in asyncio.run(measure(url, size, tiny=context.tiny)):
                yield scene.create_timing(f"{format_image_size(size)}, {link}: {task}", value, unit)
