"""Fill the kernel cache with the CPU kernels that most tests use.

Otherwise every test worker needs them at once, and all but one wait for the compiler.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from rayloupe import engine

TORCH = {"shape": "point", "position": (0, 0, 0), "wavelength": 420}

geometry = engine.load("demo:small")
tasks = [
    partial(engine.simulate, geometry, torch=TORCH, count=10),
    partial(engine.render, geometry, size=(8, 8)),
    partial(engine.trace, geometry, [(0, 0, 0)], [(1, 0, 0)]),
]
with ThreadPoolExecutor() as pool:
    for future in [pool.submit(task, backend="cpu") for task in tasks]:
        future.result()
