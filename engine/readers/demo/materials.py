"""The demo's materials and optical surfaces."""

from collections.abc import Iterator, Sequence

from ...core.constants import HC_EV_NM
from .markup import format_element

WAVELENGTHS_NM = (700, 600, 550, 500, 470, 450, 430, 420, 410, 400, 380, 350, 300)
EMISSION = (0, 0, 0.02, 0.14, 0.38, 0.68, 0.97, 1.0, 0.72, 0.45, 0.04, 0, 0)


def _create_cauchy_table(index_at_430_nm: float, dispersion_nm2: float) -> list[float]:
    return [index_at_430_nm + dispersion_nm2 * (nm**-2 - 430.0**-2) for nm in WAVELENGTHS_NM]


def _create_rayleigh_table(length_at_430_nm: float) -> list[float]:
    return [length_at_430_nm * (nm / 430) ** 4 for nm in WAVELENGTHS_NM]


def _convert_metres(*values: float) -> list[float]:
    return [1000 * value for value in values]


def _create_constant_table(value: float) -> list[float]:
    return [value] * len(WAVELENGTHS_NM)


# A sequence has one value for each wavelength. A float is a constant property in Geant4's units.
PROPERTIES: dict[str, dict[str, Sequence[float] | float]] = {
    "Scintillator": {
        "RINDEX": _create_cauchy_table(1.50, 7000),
        "ABSLENGTH": _convert_metres(5, 20, 60, 90, 90, 85, 77, 45, 12, 2, 0.02, 0.002, 0.001),
        "RAYLEIGH": _create_rayleigh_table(27_000),
        "SCINTILLATIONCOMPONENT1": EMISSION,
        "SCINTILLATIONYIELD": 10_000.0,
        "SCINTILLATIONTIMECONSTANT1": 4.6,
        "RESOLUTIONSCALE": 1.0,
        # Opticks finds its scintillator by these three names. Stock Geant4 has no such
        # re-emission, so its probability is zero and both simulate the same physics.
        "FASTCOMPONENT": EMISSION,
        "SLOWCOMPONENT": EMISSION,
        "REEMISSIONPROB": _create_constant_table(0),
    },
    "Acrylic": {
        "RINDEX": _create_cauchy_table(1.503, 4500),
        "ABSLENGTH": _convert_metres(5, 5, 5, 5, 4.8, 4.5, 4, 3.7, 3.2, 2.6, 1.2, 0.2, 0.005),
    },
    "Water": {
        "RINDEX": _create_cauchy_table(1.341, 3200),
        "ABSLENGTH": _convert_metres(1.6, 4.5, 17, 30, 38, 40, 40, 39, 37, 35, 30, 22, 10),
        "RAYLEIGH": _create_rayleigh_table(200_000),
    },
    "Glass": {
        "RINDEX": _create_cauchy_table(1.483, 4200),
        "ABSLENGTH": _convert_metres(2, 2, 2, 2, 1.8, 1.6, 1.4, 1.3, 1.2, 1, 0.7, 0.25, 0.005),
    },
    "Vacuum": {"RINDEX": _create_constant_table(1)},
    "Steel": {},
    "Tyvek": {},
    "Rock": {},
    "cathode": {
        "REFLECTIVITY": _create_constant_table(0),
        "EFFICIENCY": (0, 0.02, 0.07, 0.17, 0.23, 0.27, 0.29, 0.3, 0.31, 0.31, 0.3, 0.27, 0.1),
    },
    "mirror": {"REFLECTIVITY": _create_constant_table(0.9)},
    "steel": {"REFLECTIVITY": _create_constant_table(0.4)},
    "wall": {"REFLECTIVITY": _create_constant_table(0.9)},
}
ELEMENTS = {  # atomic number, and molar mass in g/mol
    "H": (1, 1.008), "C": (6, 12.011), "O": (8, 15.999), "Si": (14, 28.085), "Fe": (26, 55.845),
}  # fmt: skip
MATERIALS: dict[str, tuple[float, dict[str, int]]] = {  # density in g/cm3, and atom counts
    "Scintillator": (0.859, {"C": 18, "H": 30}),
    "Acrylic": (1.18, {"C": 5, "H": 8, "O": 2}),
    "Water": (1.0, {"H": 2, "O": 1}),
    "Glass": (2.23, {"Si": 1, "O": 2}),
    "Vacuum": (1e-20, {"H": 1}),
    "Steel": (7.9, {"Fe": 1}),
    "Tyvek": (0.94, {"C": 2, "H": 4}),
    "Rock": (2.65, {"Si": 1, "O": 2}),
}
# All are opaque metal surfaces: "polished" reflects specularly, and "ground" diffusely.
FINISHES = {"cathode": "polished", "mirror": "polished", "steel": "ground", "wall": "ground"}


def format_matrices() -> Iterator[str]:
    for owner, table in PROPERTIES.items():
        for key, values in table.items():
            if isinstance(values, float):
                yield format_element("matrix", name=f"{owner}_{key}", coldim=1, values=values)
            else:
                pairs = (
                    f"{HC_EV_NM / nm:.6f}*eV {value:.7g}"
                    for nm, value in zip(WAVELENGTHS_NM, values, strict=True)
                )
                yield format_element(
                    "matrix", name=f"{owner}_{key}", coldim=2, values=" ".join(pairs)
                )


def _format_properties(owner: str) -> list[str]:
    return [format_element("property", name=key, ref=f"{owner}_{key}") for key in PROPERTIES[owner]]


def format_surfaces() -> Iterator[str]:
    for name, finish in FINISHES.items():
        yield format_element(
            "opticalsurface",
            *_format_properties(name),
            name=name,
            model="unified",
            finish=finish,
            type="dielectric_metal",
            value=0,
        )


def format_materials() -> Iterator[str]:
    for name, (atomic_number, mass) in ELEMENTS.items():
        yield format_element(
            "element", format_element("atom", value=mass), name=name, formula=name, Z=atomic_number
        )
    for name, (density, atoms) in MATERIALS.items():
        composites = (
            format_element("composite", n=count, ref=element) for element, count in atoms.items()
        )
        yield format_element(
            "material",
            *_format_properties(name),
            format_element("D", value=density),
            *composites,
            name=name,
        )
