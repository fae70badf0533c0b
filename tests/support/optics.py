"""Small optical geometries and sources."""

import itertools

import numpy as np
from scipy.stats import chi2_contingency

from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import create_gdml, format_box, format_physvol, format_volume

HC = 1239.84198  # eV nm
LIGHT_SPEED = 299.792458  # mm/ns


class OpticalGeometryBuilder:
    """Builds GDML text with optical materials and surfaces.

    A property value is a number (the same at all wavelengths), rows of (wavelength in nm, value),
    or a list of one number for a Geant4 constant property.
    """

    def __init__(self):
        self.defines = []
        self.materials = []
        self.solids = []
        self.volumes = []
        self.surfaces = []
        self._name_counter = itertools.count()

    def _add_property(self, key, value):
        """Define the property's matrix, and return the element that refers to it."""
        rows = [(2000, value), (50, value)] if np.isscalar(value) else value
        if np.ndim(rows) == 2:
            column_count = 2
            text = " ".join(f"{HC / wavelength!r}*eV {entry!r}" for wavelength, entry in rows)
        else:
            column_count = 1
            text = str(rows[0])
        name = f"table{next(self._name_counter)}"
        self.defines.append(format_element("matrix", name=name, coldim=column_count, values=text))
        return format_element("property", name=key, ref=name)

    def add_material(self, name, **properties):
        children = [self._add_property(key, value) for key, value in properties.items()]
        children += [format_element("D", value=1), format_element("atom", value=12)]
        self.materials.append(format_element("material", *children, name=name, Z=6))
        return name

    def add_surface(
        self, type="dielectric_metal", finish="polished", model="unified", value=0, **properties
    ):
        name = f"surface{next(self._name_counter)}"
        children = [self._add_property(key, table) for key, table in properties.items()]
        attributes = {"name": name, "value": value, "type": type, "finish": finish, "model": model}
        self.solids.append(format_element("opticalsurface", *children, **attributes))
        return name

    def add_block(self, name, material, size, *physvols, skin=None):
        self.solids.append(format_box(f"{name}_box", *np.broadcast_to(size, 3).tolist()))
        self.volumes.append(format_volume(name, f"{name}_box", *physvols, material=material))
        if skin:
            reference = format_element("volumeref", ref=name)
            element = format_element(
                "skinsurface", reference, name=f"{name}_skin", surfaceproperty=skin
            )
            self.surfaces.append(element)
        return name

    def add_border(self, surface, leaving, entering):
        references = [
            format_element("physvolref", ref=f"{name}_PV") for name in (leaving, entering)
        ]
        attributes = {"name": f"{leaving}_{entering}", "surfaceproperty": surface}
        self.surfaces.append(format_element("bordersurface", *references, **attributes))

    def create_gdml(self, logical, position=None, rotation=None):
        """Return a document whose world contains one placement of the volume `logical`."""
        sections = {"define": "\n".join(self.defines), "materials": "\n".join(self.materials)}
        physvol = format_physvol(logical, position, rotation)
        text = create_gdml(self.solids, self.volumes, [physvol], **sections)
        return text.replace("</structure>", "\n".join([*self.surfaces, "</structure>"]))

    def create_detector_gdml(self, material, size, *physvols, position=None, rotation=None):
        """Return a document with a tank of `material`, whose walls detect all light from inside."""
        tank = self.add_block("Tank", material, size, *physvols)
        self.add_block("Walls", "G4_Fe", np.add(size, 2), format_physvol(tank))
        self.add_border(self.add_surface(REFLECTIVITY=0, EFFICIENCY=1), "Tank", "Walls")
        return self.create_gdml("Walls", position, rotation)


def create_beam_torch(
    count=20_000, position=(0, 0, 0), direction=(0, 0, 1), wavelength=420, radius=0, **extra_fields
):
    fields = {
        "position": position,
        "direction": direction,
        "wavelength": wavelength,
        "radius": radius,
    }
    return {"shape": "disc", "count": count, **fields, **extra_fields}


def create_point_torch(count=20_000, position=(0, 0, 0), wavelength=420, **extra_fields):
    return {
        "shape": "point",
        "count": count,
        "position": position,
        "wavelength": wavelength,
        **extra_fields,
    }


def pack_genstep(genstep_type, count, *rows, integers=()):
    """Return one genstep (1, 6, 4) with `rows` 1 to 5. `integers` are (word index, raw bits)."""
    genstep = np.zeros((1, 6, 4), np.float32)
    genstep[0, 1:] = rows
    for index, value in ((0, genstep_type), (3, count), *integers):
        genstep.view(np.uint32).flat[index] = value
    return genstep


def is_within_binomial_error(count, trials, probability):
    standard_deviation = np.sqrt(trials * probability * (1 - probability))
    return abs(count - trials * probability) <= 4.5 * standard_deviation + 1e-3


def compute_histogram_p_value(actual, expected):
    """Return the p-value of a two-sample test, with bins of under 40 entries merged."""
    counts = np.column_stack([actual, expected])
    is_populated = counts.sum(axis=1) >= 40
    counts = np.vstack([counts[is_populated], counts[~is_populated].sum(axis=0)])
    return chi2_contingency(counts[counts.any(axis=1)], correction=False).pvalue


def create_surface_cases():
    """Yield a name and GDML for a glass bar in air, for each surface not in the reference cases."""
    lobes = {"SPECULARLOBECONSTANT": 0.5, "SPECULARSPIKECONSTANT": 0.2, "BACKSCATTERCONSTANT": 0.1}
    lossy = {"REFLECTIVITY": 0.7, "TRANSMITTANCE": 0.15, "EFFICIENCY": 0.5}
    metal = {"REALRINDEX": [(500, 1.4), (380, 0.5)], "IMAGINARYRINDEX": 2.1, "EFFICIENCY": 0.5}
    dielectric = "dielectric_dielectric"
    surfaces = {
        "glisur_ground": (dielectric, "ground", "glisur", 0.4, lossy),
        "glisur_metal": ("dielectric_metal", "ground", "glisur", 0.2, lossy),
        "glisur_backpainted": (
            dielectric,
            "polishedbackpainted",
            "glisur",
            0.7,
            lossy | {"RINDEX": 1.1},
        ),
        "unified_metal": ("dielectric_metal", "ground", "unified", 0.4, lossy | lobes),
        "unified_backpainted": (
            dielectric,
            "groundbackpainted",
            "unified",
            0.5,
            lossy | lobes | {"RINDEX": 1.1},
        ),
        "complex_polished": ("dielectric_metal", "polished", "unified", 0, metal),
        "complex_ground": ("dielectric_metal", "ground", "glisur", 0.5, metal),
        "roughness": (dielectric, "polished", "glisur", 1, lossy | {"SURFACEROUGHNESS": ["30*nm"]}),
        # Models and finishes that name a look-up table, which these types do not read.
        "lut_finish_metal": ("dielectric_metal", "groundair", "unified", 0.4, lossy | lobes),
        "lut_model_metal": ("dielectric_metal", "ground", "LUT", 0.4, lossy | lobes),
        "davis_ground": (dielectric, "ground", "DAVIS", 0.3, lossy | lobes),
        "dichroic_ground": (dielectric, "ground", "dichroic", 0.9, lossy),
    }
    for name, (*attributes, properties) in surfaces.items():
        builder = OpticalGeometryBuilder()
        glass = builder.add_material(
            "Glass",
            RINDEX=[(500, 1.5), (380, 1.56)],
            ABSLENGTH=400,
            ISOTHERMAL_COMPRESSIBILITY=["1e-19*m3/MeV"],
        )
        skin = builder.add_surface(*attributes, **properties)
        bar = builder.add_block("Bar", glass, (20, 30, 60), skin=skin)
        air = builder.add_material("Air", RINDEX=1)
        yield name, builder.create_detector_gdml(air, 100, format_physvol(bar))
