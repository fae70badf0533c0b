"""`load` and `convert`, which open a geometry in any supported format and save one."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from ..core.errors import InputError
from ..core.validation import to_string_tuple
from ..geometry.bvh import get_bvh_kernel
from ..geometry.containment import get_containment_kernel
from ..geometry.geometry import Geometry
from ..geometry.model import Model
from ..geometry.omission import build_valid_tables, require_complete
from ..geometry.solids.tessellation import tessellate_model
from ..storage.outputs import check_outputs
from .base import ReadOptions
from .cache import load_cached
from .demo import DEMO_SCALES
from .registry import find_reader
from .saved_geometry import (
    SAVED_GEOMETRY,
    is_saved_geometry,
    read_manifest,
    read_saved_geometry,
    write_saved_geometry,
)
from .source_files import SourceFiles, compute_file_digest

GeometryLike: TypeAlias = Geometry | str | PathLike[str]


@contextmanager
def _disable_garbage_collection() -> Iterator[None]:
    """Suspend cycle detection: reading allocates many small objects and no reference cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _precompile_table_kernels() -> Iterator[None]:
    """Compile the table-building kernels in the background. Their first use raises any error."""
    with ThreadPoolExecutor() as pool:
        pool.submit(get_bvh_kernel)
        pool.submit(get_containment_kernel)
        yield


def _build_geometry(name: str, model: Model, globs: tuple[str, ...], keep_going: bool) -> Geometry:
    if globs:
        model = tessellate_model(model, globs)
    return Geometry(name, *build_valid_tables(model, keep_going=keep_going))


def _check_constants(geometry: Geometry, options: ReadOptions) -> None:
    for name, value in options.constants:
        if geometry.model.description.constants.get(name) != value:
            raise InputError(
                f"the constant '{name}' can be set only while a GDML file is read, not in "
                f"{geometry.name} (a property is set as NAME.PROPERTY)"
            )


def _apply_options(
    geometry: Geometry, options: ReadOptions, globs: tuple[str, ...], keep_going: bool
) -> Geometry:
    """Apply the arguments of `load` to a geometry that is already translated."""
    if options.setup is not None:
        raise InputError(
            f"{geometry.name} has one world: setup={options.setup!r} applies only to a GDML file"
        )
    _check_constants(geometry, options)
    if not globs:
        return geometry
    tessellated = _build_geometry(geometry.name, geometry.model, globs, keep_going)
    all_globs = (*geometry.load_options.get("tessellate", ()), *globs)
    load_options = {**geometry.load_options, "tessellate": all_globs}
    return replace(tessellated, source_paths=geometry.source_paths, load_options=load_options)


def _read_geometry(
    name: str, options: ReadOptions, globs: tuple[str, ...], keep_going: bool, use_cache: bool
) -> Geometry:
    """Translate the path or demo `name` with the registered reader that accepts it."""
    reader = find_reader(name)
    path = Path(name).expanduser()
    sources = SourceFiles(reader.find_main_file(path))

    def translate_sources() -> Geometry:
        with _precompile_table_kernels():
            model = reader.read(sources, options)
        return _build_geometry(name, model, globs, keep_going)

    if use_cache:
        main_path = sources.main_path
        key = f"{reader.name} {main_path.name} {compute_file_digest(main_path)} {options} {globs}"
        geometry = load_cached(name, sources, key, translate_sources)
    else:
        geometry = translate_sources()
    _check_constants(geometry, options)
    load_options = {"setup": options.setup, "tessellate": globs, "cache": use_cache}
    geometry = replace(geometry, load_options=load_options | {"keep_going": keep_going})
    if path.is_dir():
        return replace(geometry, source_paths=(path.absolute(),))
    return replace(geometry, source_paths=sources.paths if path.exists() else ())


def load(
    source: GeometryLike,
    *,
    setup: str | None = None,
    tessellate: Sequence[str] = (),
    constants: Mapping[str, str | float] | None = None,
    cache: bool = True,
    keep_going: bool = False,
) -> Geometry:
    """Open a geometry.

    Args:
        source: The path of a GDML file, a mesh file, a saved geometry directory or a CSGFoundry
            directory; "demo:small" or "demo:sphere"; or a Geometry, which is returned unchanged
            unless `tessellate` is set.
        setup: The name of the GDML <setup> element to read. The default is the only setup, or
            the one named "Default".
        tessellate: Globs of solid or logical volume names. Matching solids are traced as meshes.
        constants: New values or expressions for a GDML file's constants, by name.
        cache: Whether to read from and write to the on-disk cache of translated geometries.
        keep_going: Whether to omit a volume with an invalid solid or placement instead of raising.
            `info(geometry)["omitted"]` lists such volumes. A geometry with omitted volumes can be
            inspected but not simulated.

    Returns:
        The geometry, with lengths in mm.

    Raises:
        InputError: `source` is missing or malformed, or has an invalid volume and `keep_going` is
            False.
    """
    globs = to_string_tuple(tessellate)
    if isinstance(source, Geometry) and setup is None and not (globs or constants):
        return source  # every API call passes through here
    options = ReadOptions(setup, tuple((k, str(v)) for k, v in (constants or {}).items()))
    with _disable_garbage_collection():
        if isinstance(source, Geometry):
            return _apply_options(source, options, globs, keep_going)
        name = source if isinstance(source, str) else str(Path(source))
        path = Path(name).expanduser()
        if is_saved_geometry(path):
            geometry = read_saved_geometry(path, read_manifest(path), name)
            geometry = replace(geometry, source_paths=(path.absolute(),))
            geometry = _apply_options(geometry, options, globs, keep_going)
        else:
            geometry = _read_geometry(name, options, globs, keep_going, cache)
    if not keep_going:  # a saved or cached geometry may have been built with keep_going=True
        require_complete(geometry.model.description)
    return geometry


def reload_geometry(geometry: Geometry, constants: Mapping[str, str]) -> Geometry:
    """Read the files of `geometry` again, with further GDML constants and no other override."""
    base = geometry.base
    is_file = base.source_paths and base.name not in DEMO_SCALES
    reloaded = load(
        base.source_paths[0] if is_file else base.name,
        constants={**base.model.description.constants, **constants},
        **base.load_options,
    )
    return replace(reloaded, name=base.name)


def convert(geometry: GeometryLike, output: str | PathLike[str]) -> None:
    """Save a geometry in a format that opens quickly and does not need the source files.

    Args:
        geometry: A Geometry, or any source that `load` accepts.
        output: The directory to create. An existing one is replaced only if it is empty
            or contains nothing but a saved geometry.
    """
    directory = Path(output).expanduser()
    SAVED_GEOMETRY.check_replaceable(directory, overwrite=True)
    geometry = load(geometry)
    check_outputs(directory, inputs=[geometry])
    directory.parent.mkdir(parents=True, exist_ok=True)
    with SAVED_GEOMETRY.write_directory(directory, overwrite=True) as staging_directory:
        write_saved_geometry(geometry, staging_directory, source_digests={})
