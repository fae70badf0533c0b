"""Materials with yields by particle type, with Birks's law, and with a peak in RINDEX."""

from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import format_physvol
from support.optics import OpticalGeometryBuilder

# Component 1 is above 2.7 eV, and component 2 below.
SPECTRA = {
    "SCINTILLATIONCOMPONENT1": [(440, 1), (420, 1)],
    "SCINTILLATIONCOMPONENT2": [(520, 1), (500, 1)],
    "SCINTILLATIONTIMECONSTANT1": [2],
    "SCINTILLATIONTIMECONSTANT2": [30],
    "RESOLUTIONSCALE": [0],
}
LINEAR = SPECTRA | {
    "SCINTILLATIONYIELD": [1000],
    "SCINTILLATIONYIELD1": [3],
    "SCINTILLATIONYIELD2": [1],
}
BY_PARTICLE = SPECTRA | {
    "ELECTRONSCINTILLATIONYIELD1": [1],
    "ELECTRONSCINTILLATIONYIELD2": [3],
    "ALPHASCINTILLATIONTIMECONSTANT1": [7],
    "IONSCINTILLATIONYIELD1": [0],
    "IONSCINTILLATIONYIELD2": [1],
}
# Rows of kinetic energy in MeV and photon count.
LIGHT_CURVES = {
    "ELECTRON": [(0, 0), (1, 600), (10, 9600)],
    "PROTON": [(0, 0), (2, 600), (10, 5400)],
    "ALPHA": [(0, 0), (4, 400), (10, 1600)],
    "ION": [(0, 0), (10, 900)],
}
PEAKED_RINDEX = [(600, 1.3), (450, 1.7), (300, 1.45), (250, 1.4)]


def add_material(builder, name, light_curves=None, **properties):
    """Add a hydrocarbon of 1 g/cm3 to `builder`."""
    builder.add_material(name, **properties)
    elements = '<fraction n="0.1" ref="G4_H"/><fraction n="0.9" ref="G4_C"/>'
    text = builder.materials[-1].replace('<atom value="12"/>', elements).replace(' Z="6"', "")
    for particle_type, rows in (light_curves or {}).items():
        matrix = f"{name}_{particle_type}"
        values = " ".join(f"{energy} {count}" for energy, count in rows)
        builder.defines.append(format_element("matrix", name=matrix, coldim=2, values=values))
        reference = format_element(
            "property", name=f"{particle_type}SCINTILLATIONYIELD", ref=matrix
        )
        text = text.replace("<D ", reference + "<D ")
    builder.materials[-1] = text
    return name


def create_tank(name="Medium", light_curves=None, size=200, **properties):
    builder = OpticalGeometryBuilder()
    return builder.create_detector_gdml(
        add_material(builder, name, light_curves, **properties), size
    )


def create_mixed_tank():
    """Yield tables within 50 mm of the origin, and a linear yield with Birks's law around them."""
    builder = OpticalGeometryBuilder()
    tabulated = add_material(builder, "Tabulated", LIGHT_CURVES, **BY_PARTICLE)
    linear = add_material(builder, "Linear", BIRKSCONSTANT=[0.1], **LINEAR)
    return builder.create_detector_gdml(
        linear, 300, format_physvol(builder.add_block("Core", tabulated, 100))
    )
