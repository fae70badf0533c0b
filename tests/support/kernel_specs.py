"""Discovery of the kernels in cuda/, and of the KernelSpec constants that describe them."""

from functools import cache
from importlib import import_module
from pathlib import Path

from rayloupe import engine
from rayloupe.engine.backends import KernelSpec, KernelVariant
from rayloupe.engine.backends.kernel_cache import SOURCE_DIRECTORY

ENGINE_DIRECTORY = Path(engine.__file__).parent


def list_kernel_sources():
    """Return the path, relative to cuda/, of every file that defines a kernel."""
    return sorted(
        path.relative_to(SOURCE_DIRECTORY).as_posix()
        for path in SOURCE_DIRECTORY.rglob("*.cu")
        if f"KERNEL({path.stem}," in path.read_text()
    )


@cache
def find_kernel_specs():
    """Return every module-level KernelSpec in the engine, sorted by source."""
    specs = set()
    for path in ENGINE_DIRECTORY.rglob("*.py"):
        if "KernelSpec(" in path.read_text():
            parts = path.relative_to(ENGINE_DIRECTORY).with_suffix("").parts
            module = import_module(".".join([engine.__name__, *parts]))
            specs.update(value for value in vars(module).values() if isinstance(value, KernelSpec))
    return sorted(specs, key=lambda spec: spec.source)


def create_full_variant(precision):
    """Return a variant with every feature enabled."""
    tables = engine.load("demo:small").tables
    features = dict.fromkeys([*tables.features, "OPTICS"], -1)
    return KernelVariant(precision, tables.capacities, features)
