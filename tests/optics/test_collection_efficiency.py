"""Collection efficiency by the polar angle of a hit in its sensor's frame."""

import numpy as np
import pytest

from rayloupe import engine
from support.gdml import format_physvol
from support.optics import OpticalGeometryBuilder, create_point_torch, is_within_binomial_error

LINEAR_CURVE = [(0, 1), (180, 0)]


def create_two_sensor_gdml():
    builder = OpticalGeometryBuilder()
    cathode = builder.add_surface(REFLECTIVITY=0, EFFICIENCY=1)
    air = builder.add_material("Air", RINDEX=1)
    sensors = [
        format_physvol(builder.add_block(name, "G4_Fe", 100, skin=cathode), position, rotation)
        for name, position, rotation in [
            ("SensorA", (0, 0, 90), (0.4, 0.9, 0)),
            ("SensorB", (0, 0, -90), None),
        ]
    ]
    return builder.create_gdml(builder.add_block("Hall", air, 500, *sensors))


def test_hits_are_kept_with_the_efficiency_at_their_local_angle(simulate, load_gdml):
    geometry = load_gdml(create_two_sensor_gdml())
    torch = create_point_torch(30_000)
    all_hits = simulate(geometry, torch).hits
    curves = {"Sensor*": [(0, 0.25)], "SensorA": LINEAR_CURVE}
    kept_hits = simulate(geometry, torch, collection_efficiency=curves).hits
    is_kept = np.isin(all_hits["photon"], kept_hits["photon"])
    assert np.array_equal(all_hits["time"][is_kept], kept_hits["time"])

    in_a = all_hits["sensor_index"] == 0
    assert is_within_binomial_error(is_kept[~in_a].sum(), (~in_a).sum(), 0.25)
    matrix = geometry.find(all_hits["sensor_path"][in_a][0]).matrix
    local = (np.column_stack([all_hits[axis][in_a] for axis in "xyz"]) - matrix[:, 3]) @ matrix[
        :, :3
    ]
    efficiencies = 1 - np.arccos(local[:, 2] / np.linalg.norm(local, axis=1)) / np.pi
    for rows in np.array_split(np.argsort(efficiencies), 4):
        kept_count = is_kept[in_a][rows].sum()
        assert is_within_binomial_error(kept_count, len(rows), efficiencies[rows].mean())


def test_culled_photon_is_absorbed_in_every_output(simulate):
    outputs = {"losses": True, "histories": True, "photon_states": True, "record": 2000}
    curves = {"Sensor*": [(0, 0)]}
    event = simulate(
        create_two_sensor_gdml(), create_point_torch(2000), collection_efficiency=curves, **outputs
    )
    assert event.summary["histories"] == {"TO SA": 2000}
    assert set(event.seq[:, 0, 0].tolist()) == {0x83}
    assert set(event.photon.view(np.uint32)[:, 3, 3].tolist()) == {1 << 2 | 1 << 7}
    assert {"SensorA", "SensorB"} < set(event.losses["volume"])
    assert not len(event.hit)


@pytest.mark.parametrize(
    ("curves", "message"),
    [
        ({"Hall": LINEAR_CURVE}, "matches no sensor"),
        ({"SensorA": [(0, 90)]}, "must be from 0 to 1, not 90"),
        ({"SensorA": [(-1, 1)]}, "must be from 0 to 180"),
        ({"SensorA": [0.5]}, "needs a key and a value"),
        ({"SensorA": [(0, 1), (1.57, 0.8)]}, "need a unit"),
        (["curve.csv"], "must be GLOB=F.csv"),
        (["SensorA=missing.csv"], "missing.csv: No such file"),
    ],
)
def test_invalid_curve_is_rejected(simulate, curves, message):
    with pytest.raises(engine.InputError, match=message):
        simulate(create_two_sensor_gdml(), create_point_torch(1), collection_efficiency=curves)
