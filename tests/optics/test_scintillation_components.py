"""The spectrum that a scintillation genstep selects, for each writer's convention for `scnt`."""

import numpy as np
import pytest

from rayloupe.engine.events.event import set_component
from support.optics import OpticalGeometryBuilder, pack_genstep

DECAY_TIMES = (2.1, 30.7, 400.3)


def create_tank(decay_times):
    builder = OpticalGeometryBuilder()
    properties = {"ALPHASCINTILLATIONTIMECONSTANT3": [77]}
    for i, decay_time in enumerate(decay_times):
        properties[f"SCINTILLATIONCOMPONENT{i + 1}"] = [(450 + 100 * i, 1), (410 + 100 * i, 1)]
        properties[f"SCINTILLATIONTIMECONSTANT{i + 1}"] = [decay_time]
    return builder.create_detector_gdml(builder.add_material("Oil", RINDEX=1, **properties), 100)


def create_genstep(genstep_type, scnt, decay_time):
    rows = (0, 0, 0, 0), (0, 0, 1, 1), (0, 1, 1, 100), (0, 0, 0, 0), (decay_time, 0, 0, 0)
    return pack_genstep(genstep_type, 1, *rows, integers=[(16, scnt)])


@pytest.fixture
def get_components(simulate):
    def get_components(gensteps, decay_times=DECAY_TIMES):
        event = simulate(create_tank(decay_times), gensteps=np.concatenate(gensteps))
        return (event.hit[:, 2, 3] // 100 - 4).tolist()

    return get_components


@pytest.mark.parametrize("scnt_values", [(0, 1, 2), (1, 2, 3), (1, 1, 1), (9, 2**32 - 1, 0)])
def test_decay_time_identifies_component(get_components, scnt_values):
    gensteps = [create_genstep(16, *pair) for pair in zip(scnt_values, DECAY_TIMES, strict=True)]
    assert get_components([*gensteps, create_genstep(16, scnt_values[0], 77)]) == [0, 1, 2, 2]


@pytest.mark.parametrize("decay_time", [5, 6], ids=["equal", "unknown"])
def test_scnt_is_one_based_when_decay_time_is_ambiguous(get_components, decay_time):
    gensteps = [create_genstep(16, scnt, decay_time) for scnt in range(5)]
    assert get_components(gensteps, (5, 5, 5)) == [0, 0, 1, 2, 0]


def test_retired_genstep_type_has_zero_based_index(get_components):
    gensteps = [create_genstep(5, scnt, DECAY_TIMES[1]) for scnt in range(4)]
    assert get_components(gensteps) == [0, 1, 2, 1]


def test_explicit_component_takes_precedence(get_components):
    gensteps = [create_genstep(16, 0, DECAY_TIMES[1]) for _ in range(3)]
    for component, genstep in enumerate(gensteps):
        set_component(genstep, component)
    assert get_components(gensteps) == [0, 1, 2]
