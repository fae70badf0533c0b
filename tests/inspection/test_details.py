"""The result of `describe`."""

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import create_gdml, format_boolean, format_box, format_physvol, format_volume

LENS_PHYSVOL = format_physvol("Lens", (5, 0, 0), name="lens", copynumber=7)
GDML = create_gdml(
    [
        format_box("a", 10, 20, 30),
        format_element("orb", name="b", r=3),
        format_boolean("subtraction", "s", "a", "b", (1, 2, 3)),
    ],
    [
        format_volume("Lens", "s", material="Glass"),
        format_volume("Holder", "a", "\n", LENS_PHYSVOL),
    ],
    [
        format_physvol("Holder", (0, 0, 9), (0, 0, np.pi / 2), name="holder"),
        format_physvol("Holder"),
    ],
    define='<matrix name="n" coldim="2" values="2*eV 1.4 4*eV 1.6"/>',
    materials='<material name="Glass" Z="14"><property name="RINDEX" ref="n"/><D value="2.5"/>'
    '<atom value="28"/></material>',
)


def get_line_number(substring):
    return GDML[: GDML.index(substring)].count("\n") + 1


@pytest.fixture
def details(load_gdml):
    return engine.describe(load_gdml(GDML), "holder/lens")


def test_names_and_copy_counts(details):
    assert (details.name, details.copy, details.volume, details.copies) == ("lens", 7, "Lens", 2)


def test_world_and_local_transforms(details):
    assert details.matrix[:, 3] == pytest.approx([0, -5, 9])
    assert details.local_matrix[:, 3].tolist() == [5, 0, 0]


def test_material_has_density_and_spectra_by_wavelength(details):
    wavelengths, indices = details.spectra["RINDEX"]
    assert wavelengths == pytest.approx([309.9605, 619.921])
    assert indices == pytest.approx([1.6, 1.4])
    assert details.material.density == pytest.approx(2.5)


def test_boolean_solid_lists_its_operands(details):
    box, orb = details.solid.operands
    assert details.solid.kind == "subtraction"
    assert box.parameters == {"x": 10, "y": 20, "z": 30}
    assert orb.matrix[:, 3].tolist() == [1, 2, 3]


def test_sources_give_line_numbers(details):
    assert details.source.endswith(f".gdml:{get_line_number(LENS_PHYSVOL)}")
    assert details.solid.operands[1].source.endswith(f":{get_line_number('<orb')}")
