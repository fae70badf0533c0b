"""Table construction for a model with invalid volumes, which `keep_going` omits."""

from dataclasses import replace as replace_dataclass

from msgspec.structs import replace

from ..core.errors import InputError
from .affine import compose_affine
from .builder import AUTOMATIC_WORLD, Daughter, ModelBuilder
from .extents import get_max_coordinates
from .model import MAX_PLACEMENT_RECORDS, Description, Model, OmittedVolume
from .solids.compilation import find_invalid_solids
from .tables import GeometryTables, build_tables

KEEP_GOING_HINT = "To inspect the rest, give --keep-going to info, render, trace or overlaps"
WORLD_MARGIN = 2.0  # an automatic world's half-size, over the largest coordinate of its contents


def require_complete(description: Description) -> None:
    """Raise InputError with the reason for the first omitted volume, if there is one."""
    if description.omitted:
        raise InputError(f"{description.omitted[0].reason}. {KEEP_GOING_HINT}")


def _omit_volumes(model: Model, errors: dict[int, str]) -> Model:
    """Return `model` without the volumes whose solid indices are keys of `errors`.

    Their daughters move up to the nearest valid ancestor and keep their world positions. An invalid
    world becomes an automatic box.
    """
    description = model.description
    volumes = description.volumes
    omitted = [
        OmittedVolume(volume.name, errors[volume.solid])
        for volume in volumes
        if volume.solid in errors
    ]
    builder = ModelBuilder()
    builder.description = replace(
        description,
        solids=list(description.solids),
        warnings=list(description.warnings),
        omitted=[*description.omitted, *omitted],
        skins=[],
    )
    builder.meshes = model.meshes
    record_count = 0
    for volume in volumes:  # each record becomes a logical volume with the same index
        daughters = builder.logicals[builder.add_logical(volume)].daughters
        records = model.placements[volume.first : volume.first + volume.count]
        for child, physvol, copy, matrix in records.tolist():
            daughter = Daughter(child, physvol, copy, tuple(matrix.ravel().tolist()))
            if volumes[child].solid not in errors:
                daughters.append(daughter)
                continue
            grandchildren = builder.logicals[child].daughters
            record_count += len(grandchildren)
            if record_count > MAX_PLACEMENT_RECORDS:
                raise InputError(
                    f"{errors[volumes[child].solid]}. Omitting it would need over "
                    f"{MAX_PLACEMENT_RECORDS:,} placement records"
                )
            daughters += [
                grandchild._replace(matrix=compose_affine(daughter.matrix, grandchild.matrix))
                for grandchild in grandchildren
            ]
    world = builder.logicals[-1]
    if world.volume.solid in errors:
        if not world.daughters:
            raise InputError(errors[world.volume.solid])
        world.volume.solid = builder.add_solid(AUTOMATIC_WORLD)
    pruned = builder.build_model(len(volumes) - 1)
    for volume in pruned.description.volumes:
        volume.logical = volumes[volume.logical].logical
    logicals = {volume.logical for volume in pruned.description.volumes}
    pruned.description.skins = [skin for skin in description.skins if skin.logical in logicals]
    return pruned


def _fit_automatic_world(model: Model, tables: GeometryTables) -> tuple[Model, GeometryTables]:
    """Resize an automatic world to enclose its contents, and rebuild the tables if it is one."""
    solids = list(model.description.solids)
    index = model.description.volumes[-1].solid
    if solids[index] != AUTOMATIC_WORLD:
        return model, tables
    size = 2 * WORLD_MARGIN * float(get_max_coordinates(tables.subtree_extents[-1:])[0])
    solids[index] = replace(AUTOMATIC_WORLD, parameters=dict.fromkeys("xyz", size))
    model = replace_dataclass(model, description=replace(model.description, solids=solids))
    return model, build_tables(model)


def build_valid_tables(model: Model, *, keep_going: bool) -> tuple[Model, GeometryTables]:
    """Return the model, which may have been modified, and its tables.

    An invalid volume is omitted if `keep_going` is True, and raises InputError otherwise.
    """
    while True:
        if not keep_going:
            require_complete(model.description)
        try:
            tables = build_tables(model)
        except InputError:
            errors = find_invalid_solids(model)
            if not any(volume.solid in errors for volume in model.description.volumes):
                raise
        else:
            return _fit_automatic_world(model, tables)
        model = _omit_volumes(model, errors)
