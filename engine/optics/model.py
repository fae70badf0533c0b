"""The optical model of a geometry: its materials, surfaces and sensors in device memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..backends import Backend, KernelArguments
from ..backends.structs import get_constants, get_dtypes
from ..core.arrays import Array, DeviceArray
from ..core.errors import InputError
from ..core.validation import to_string_tuple
from ..geometry.borders import check_borders
from ..geometry.geometry import Geometry
from ..geometry.model import Description
from .lookup import NO_TABLE
from .measured.store import MeasuredTable, MeasuredTableStore, TableName
from .property_tables import Conversion, PropertyTables
from .regions import build_region_tables
from .sensors import Sensors
from .surface_layout import get_surface_layout

NO_RINDEX_MESSAGE = (
    "no material has a refractive index (RINDEX), so every photon ends at a boundary"
)
NO_SENSOR_MESSAGE = (
    "there is no sensor, so there will be no hits: no surface has an EFFICIENCY, "
    "and no volume is tagged SensDet or named by --sensor"
)
MIRRORED_MESSAGE = (
    "as in Geant4, mirrored volumes have no skin surfaces, and no borders inside them"
)


@dataclass(frozen=True, eq=False)
class _OpticalTables:
    """The cached part of an OpticalModel. It does not refer to the geometry."""

    arguments: KernelArguments  # the kernels' `Optics`, which owns the device arrays
    features: int  # the USES_* bit mask that selects the kernel variant
    materials: Array  # a host copy of the `Material` structs
    is_reemission_enabled: bool
    multiplies_photons: bool  # whether any material has WLSMEANNUMBERPHOTONS
    errors: list[str]
    source_errors: dict[int, str]  # by material index; raised if the material must emit
    warnings: list[str]  # to be reported on every run


@dataclass(frozen=True, eq=False)
class OpticalModel(_OpticalTables):
    """The optical tables of a geometry on one back end.

    An invalid material or surface stops only a run in which a photon needs it: its kernel struct
    stores 1 + the index of its message in `errors`.
    """

    sensors: Sensors

    def check_source_materials(self, material_indices: Array) -> None:
        """Raise the deferred InputError of any of these (N,) materials, which must emit light."""
        for index, message in self.source_errors.items():
            if index in material_indices:
                raise InputError(message)


def _check_complete(description: Description) -> None:
    """Raise InputError if the reader omitted a volume or a surface."""
    if description.omitted:
        first = description.omitted[0]
        raise InputError(
            f"cannot simulate with {len(description.omitted):,} omitted volume(s), such as "
            f"'{first.name}': {first.reason}"
        )
    if description.surface_errors:
        raise InputError(description.surface_errors[0])


def _copy_to_device(arrays: Mapping[str, Array], backend: Backend) -> dict[str, DeviceArray]:
    return {name: backend.to_device(array) for name, array in arrays.items()}


class _DeviceLayout:
    """The device arrays and warnings of one SurfaceLayout. It does not refer to the geometry."""

    def __init__(self, sensors: Sensors, backend: Backend) -> None:
        geometry = sensors.geometry
        selection = _copy_to_device(sensors.tables.selection.build_arrays()._asdict(), backend)
        self.fields = {
            "sensors": KernelArguments("SelectionTable", **selection),
            **_copy_to_device(build_region_tables(geometry, sensors.tables)._asdict(), backend),
        }
        self.warnings = [*check_borders(geometry), *sensors.tables.warnings]


class _DeviceProperties:
    """Property tables, with their measured surfaces in device memory."""

    def __init__(
        self, tables: PropertyTables, backend: Backend, previous: "_DeviceProperties | None" = None
    ) -> None:
        self.tables = tables
        self._names = tables.surface_builder.measured_names
        self.measured: KernelArguments
        if previous and previous._names == self._names:
            self.measured = previous.measured
        else:
            arrays = _copy_to_device(tables.surface_builder.build_measured_arrays(), backend)
            self.measured = KernelArguments("MeasuredTables", **arrays)


class _TableBuilder:
    """Assembles the optical tables of a geometry.

    The first geometry with a base converts every definition. Others, such as the points of a scan,
    convert only the definitions in which they differ from it, and share its large device arrays.
    """

    def __init__(
        self,
        sensors: Sensors,
        backend: Backend,
        reemission: bool,
        measured_tables: Mapping[TableName, MeasuredTable],
    ) -> None:
        self._geometry = geometry = sensors.geometry
        self._sensors = sensors
        self._backend = backend
        self._reemission = reemission
        self._layout = get_surface_layout(geometry)
        self._errors: list[str] = []
        self._device_layout = backend.cache.get(
            geometry.base, (_DeviceLayout, sensors.tables), lambda: _DeviceLayout(sensors, backend)
        )
        first_properties = backend.cache.get(
            geometry.base,
            (_DeviceProperties, reemission, *_get_measured_key(measured_tables)),
            lambda: self._derive_properties(PropertyTables(measured_tables, reemission=reemission)),
        )
        self._properties = self._derive_properties(first_properties.tables, first_properties)

    def _derive_properties(
        self, tables: PropertyTables, previous: _DeviceProperties | None = None
    ) -> _DeviceProperties:
        derived_tables = tables.derive_tables(
            self._geometry.model.description,
            self._layout.used_materials,
            self._layout.used_surfaces,
        )
        return _DeviceProperties(derived_tables, self._backend, previous)

    def build_tables(self) -> _OpticalTables:
        materials = self._create_materials()
        surfaces = self._create_surfaces()
        features = self._find_features(surfaces)
        return _OpticalTables(
            arguments=self._upload_arrays(materials, surfaces),
            features=sum(get_constants()[name] for name in features),
            materials=materials,
            is_reemission_enabled=self._reemission,
            multiplies_photons=bool((materials["shifters"]["mean_photons"] > 0).any()),
            errors=self._errors,
            source_errors={
                index: message
                for index, conversion in self._properties.tables.materials.items()
                if (message := conversion.emission_error or conversion.rindex_error)
            },
            warnings=list(dict.fromkeys(self._collect_warnings(materials, features))),
        )

    def _collect_warnings(self, materials: Array, features: set[str]) -> Iterator[str]:
        tables = self._properties.tables
        for conversion in (*tables.materials.values(), *tables.surfaces.values()):
            yield from conversion.warnings
        yield from self._device_layout.warnings
        if not (materials["has_rindex"] | materials["rindex_error"]).any():
            yield NO_RINDEX_MESSAGE
        if not len(self._sensors):
            yield NO_SENSOR_MESSAGE
        if "USES_MIRRORED" in features:
            yield MIRRORED_MESSAGE

    def _defer_error(self, message: str) -> int:
        """Store `message`, and return its code for a kernel struct. The code of "" is 0."""
        if not message:
            return 0
        self._errors.append(message)
        return len(self._errors)

    def _create_materials(self) -> Array:
        conversions = self._properties.tables.materials.values()
        structs = np.zeros(len(conversions), get_dtypes("double")["Material"])
        _copy_structs(structs, self._properties.tables.materials)
        structs["error"] = [self._defer_error(item.error) for item in conversions]
        structs["rindex_error"] = [self._defer_error(item.rindex_error) for item in conversions]
        return structs

    def _create_surfaces(self) -> Array:
        conversions = self._properties.tables.surfaces
        surface_count = len(self._geometry.model.description.surfaces)
        structs = np.zeros(surface_count, get_dtypes("double")["OpticalSurface"])
        structs["complex_index"] = NO_TABLE
        _copy_structs(structs, conversions)
        errors = [self._defer_error(conversion.error) for conversion in conversions.values()]
        structs["error"][list(conversions)] = errors
        return structs

    def _find_features(self, surfaces: Array) -> set[str]:
        """Return the names of the optional kernel features that the model needs."""
        definitions = self._geometry.model.description.materials
        materials = [definitions[index] for index in self._layout.used_materials]
        property_names = {name for material in materials for name in material.properties}
        is_needed = {
            "USES_ROUGH": any(surfaces[key].any() for key in ("ground", "paint", "roughness")),
            "USES_COMPLEX": (surfaces["complex_index"]["guide"] >= 0).any(),
            "USES_FILMS": (surfaces["kind"] == get_constants()["FILM"]).any(),
            **{
                f"USES_{kind}": (surfaces["kind"] == get_constants()[kind]).any()
                for kind in ("COATED", "LUT", "DAVIS", "DICHROIC")
            },
            "USES_SHIFTERS": any(name.startswith("WLSABSLENGTH") for name in property_names),
            "USES_MIRRORED": self._layout.used_surfaces and self._geometry.copy_counts[:, 1].any(),
            "USES_DEFERRED_ERRORS": self._errors,
        }
        return {name for name in is_needed if is_needed[name]}

    def _upload_arrays(self, materials: Array, surfaces: Array) -> KernelArguments:
        tables = self._properties.tables
        arrays = {
            "materials": materials,
            "surfaces": surfaces,
            "layers": np.array(tables.surface_builder.layers, get_dtypes("double")["Layer"]),
            **tables.lookup.build_arrays(),
        }
        return KernelArguments(
            "Optics",
            planck=tables.planck,
            measured=self._properties.measured,
            **self._device_layout.fields,
            **_copy_to_device(arrays, self._backend),
        )


def _copy_structs(structs: Array, conversions: Mapping[int, Conversion]) -> None:
    rows = structs.view(f"V{structs.itemsize}")  # assignment by field is much slower
    for index, conversion in conversions.items():
        rows[index] = conversion.struct.tobytes()


def _get_measured_key(measured_tables: Mapping[TableName, MeasuredTable]) -> list[object]:
    return [(name, table.digest or table.error) for name, table in measured_tables.items()]


def get_optical_model(
    geometry: Geometry,
    sensors: Sequence[str],
    backend: Backend,
    *,
    reemission: bool = False,
    table_store: MeasuredTableStore | None = None,
) -> OpticalModel:
    """Return the optical model of `geometry`. Its tables are built once, and cached by `backend`.

    Args:
        geometry: The geometry. The result keeps it alive, so must not be cached by geometry.
        sensors: Globs of the volumes that detect every photon that enters them.
        backend: The back end whose memory holds the tables.
        reemission: Whether to apply REEMISSIONPROB, which Geant4 ignores. It is always applied to
            a CSGFoundry, as in Opticks.
        table_store: The source of LUT, DAVIS and dichroic data. The default reads local files.
    """
    description = geometry.model.description
    _check_complete(description)
    globs = to_string_tuple(sensors)
    reemission = reemission or description.is_foundry
    model_sensors = Sensors(geometry, globs)
    measured = (table_store or MeasuredTableStore()).load_tables(description)
    tables = backend.cache.get(
        geometry,
        (OpticalModel, globs, reemission, *_get_measured_key(measured)),
        lambda: _TableBuilder(model_sensors, backend, reemission, measured).build_tables(),
    )
    return OpticalModel(**vars(tables), sensors=model_sensors)
