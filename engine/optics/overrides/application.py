"""The public `apply_overrides` function, which derives one geometry from another."""

from dataclasses import replace
from typing import Any

from ...core.user_warnings import warn_user
from ...geometry.geometry import Geometry
from ...readers.loader import GeometryLike, load, reload_geometry
from .editor import DescriptionEditor
from .parsing import Override, OverridesLike, read_overrides


def describe_overrides(geometry: Geometry) -> dict[str, list[str]]:
    """Return the entry that records the overrides in a result. Without any, there is none."""
    return {"overrides": geometry.overrides} if geometry.overrides else {}


def load_with_overrides(
    source: GeometryLike, overrides: list[Override], **load_options: Any
) -> Geometry:
    """Return `source` with `overrides`. `load_options` are keywords of `load`, for a path."""
    constants = {name: item.value for item in overrides if (name := item.constant_name)}
    changes = [override for override in overrides if not override.constant_name]
    paths = [path for override in overrides for path in override.source_paths]
    if not isinstance(source, Geometry):
        geometry = load(source, constants=constants, **load_options)
    elif constants.items() <= source.model.description.constants.items():
        geometry = source
    else:
        geometry = reload_geometry(source, constants)
        changes = read_overrides(source.model.description.overrides) + changes
        paths += source.source_paths
    if not changes and not paths:
        return geometry
    editor = DescriptionEditor(geometry)
    editor.apply_overrides(changes)
    for message in editor.warnings:
        warn_user(message)
    return replace(
        geometry,
        model=replace(geometry.model, description=editor.description),
        source_paths=tuple(dict.fromkeys([*geometry.source_paths, *paths])),
        original=geometry.base,
    )


def apply_overrides(geometry: GeometryLike, overrides: OverridesLike) -> Geometry:
    """Return a geometry with changed optical properties, surfaces, sensors or GDML constants.

    `geometry` is not modified. Unless a GDML constant changes, the result shares its tables,
    device arrays and kernels.

    Args:
        geometry: A loaded geometry, or anything that `load` accepts.
        overrides: Text such as "Water.ABSLENGTH=20 m", a mapping such as
            `{"Water.ABSLENGTH": "20 m"}`, the path of a properties file, or a sequence of these,
            which are applied in order.

    Returns:
        The geometry, whose `overrides` lists all changes from its source file.
    """
    return load_with_overrides(geometry, read_overrides(overrides))
