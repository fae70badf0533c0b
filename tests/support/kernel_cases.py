"""Small workloads that together launch every kernel, for the sanitizer build."""

import numpy as np

from rayloupe import engine
from rayloupe.engine.core.arrays import get_array_address
from rayloupe.engine.events.tracks import Tracks
from rayloupe.engine.optics.surface_query import find_surface_names
from support.gdml import format_boolean, format_physvol
from support.live_events import create_cerenkov_gensteps, create_photons, create_point_gensteps
from support.optics import OpticalGeometryBuilder, create_beam_torch, pack_genstep
from support.random_gdml import COMPOSITES, PRIMITIVES, RandomSolidGenerator

BASE_VIEW = {"eye": (0, 0, 500), "look": (0, 0, 0), "up": (0, 1, 0), "size": (31, 23), "samples": 2}
MAGNIFIED = {"ortho": 1e-3}  # selects the float64 kernels
CUT = {"cuts": ((0, 0, 1, 0),)}
STEP_LIMIT = {"max_steps": 50}  # a trapped photon would take minutes under compute-sanitizer
TRANSLUCENT = {"styles": (engine.Style("*", opacity=0.3),), "occlusion": True, "edges": True}


def _create_builder():
    builder = OpticalGeometryBuilder()
    spectrum = [(550, 1), (400, 1)]
    scintillation = {"SCINTILLATIONYIELD": [100], "SCINTILLATIONCOMPONENT1": spectrum}
    mie = {f"MIEHG_{part}": [0.7] for part in ("FORWARD", "BACKWARD", "FORWARD_RATIO")}
    bulk = {"ABSLENGTH": 2000, "RAYLEIGH": 300, "MIEHG": 300, "SCINTILLATIONTIMECONSTANT1": [5]}
    builder.add_material(
        "Liquid", RINDEX=[(600, 1.33), (300, 1.36)], **bulk, **scintillation, **mie
    )
    wls = {"WLSCOMPONENT": spectrum, "WLSTIMECONSTANT": [1], "WLSMEANNUMBERPHOTONS": [3]}
    builder.add_material("Dye", RINDEX=1.6, WLSABSLENGTH=[(600, 1e5), (421, 1e5), (420, 99)], **wls)
    return builder


def create_minimal_gdml():
    """Return a geometry with the smallest possible stacks."""
    return _create_builder().create_detector_gdml("Liquid", 600)


def create_exhaustive_gdml():
    """Return a geometry that fills every stack, with every kind of solid and surface."""
    builder = _create_builder()
    generator = RandomSolidGenerator(1)
    solids = [generator.add_random_solid(kind) for kind in (*PRIMITIVES, *COMPOSITES)]
    tree = [generator.add_random_solid("orb") for _ in range(16)]
    for kind in ("union", "subtraction", "union", "intersection"):
        pairs = {
            generator.create_name(kind): pair for pair in zip(tree[::2], tree[1::2], strict=True)
        }
        generator.solids += [
            format_boolean(kind, name, *pairs[name], generator.sample_vector(30)) for name in pairs
        ]
        tree = list(pairs)
    volumes = [generator.add_volume(solid) for solid in solids + tree]
    builder.defines += generator.defines
    builder.solids += generator.solids
    builder.volumes += [text.replace("G4_Fe", "Dye") for text in generator.volumes]
    daughters = [
        format_physvol(name, generator.sample_vector(150), generator.sample_vector(3))
        for name in volumes
    ]
    metal = {"REALRINDEX": 1.4, "IMAGINARYRINDEX": 2.1}
    skins = [
        builder.add_surface("dielectric_dielectric", "ground", value=0.3, SPECULARLOBECONSTANT=0.5),
        builder.add_surface("dielectric_dielectric", "groundbackpainted", value=0.3, RINDEX=1.1),
        builder.add_surface("dielectric_metal", "ground", "glisur", 0.5, EFFICIENCY=0.5, **metal),
    ]
    for index, skin in enumerate(skins):
        daughters.append(
            format_physvol(
                builder.add_block(f"Tile{index}", "Dye", 90, skin=skin),
                generator.sample_vector(120),
            )
        )
    nested = [format_physvol(builder.add_block("Core", "Dye", 30), generator.sample_vector(5))] * 16
    for depth in range(3):
        nested = [
            format_physvol(builder.add_block(f"Shell{depth}", "Dye", 50 + 10 * depth, *nested))
        ]
    return builder.create_detector_gdml("Liquid", 600, *daughters, *nested)


def run_trace(geometry, backend):
    origins = np.random.default_rng(0).normal(0, 200, (300, 3))
    origins[:50, :2] = 0
    for precision in ("float", "double"):
        engine.trace(geometry, origins, -origins, precision=precision, backend=backend)


def _create_render_case(*views):
    def run_render(geometry, backend):
        for view in views:
            engine.render(geometry, backend=backend, **BASE_VIEW | view)

    return run_render


def _create_grid_views():
    grid = engine.Grid(np.random.default_rng(0).random((5, 4, 3)), (-200,) * 3, (200,) * 3)
    return [
        CUT | {"grid": grid, "grid_as": mode, "grid_smooth": is_smooth}
        for mode in ("slice", "surface", "volume")
        for is_smooth in (False, True)
    ]


def run_inspection(geometry, backend):
    view = engine.View(**{key: BASE_VIEW[key] for key in BASE_VIEW.keys() - {"samples"}}, **CUT)
    engine.gap(geometry, engine.pick(geometry, view, 15, 11, backend=backend), backend=backend)
    engine.probe(geometry, (-400, 1, 2), (400, 2, 1), backend=backend)


def run_overlap_check(geometry, backend):
    engine.overlaps(geometry, backend=backend)


def run_simulation(geometry, backend):
    rows = (0, 0, 280, 0), (0, 0, 10, 10), (0, 1, 1, 100), (0, 0, 0, 0), (6, 2, 0, 0)
    gensteps = np.concatenate(
        [
            create_point_gensteps(300),
            create_cerenkov_gensteps(100, x=280),
            pack_genstep(16, 100, *rows),
        ]
    )
    scores = {"score": ("absorbed", "length"), "score_voxels": 5} | STEP_LIMIT
    event = engine.simulate(
        geometry, gensteps=gensteps, record=50, histories=True, slice=190, **scores, backend=backend
    )
    tracks = Tracks(event, backend)
    points = backend.empty((tracks.point_count, 8), np.uint32)
    tracks.pack_points(get_array_address(points))
    engine.simulate(
        geometry, photons=create_photons(77), hits="counts", **STEP_LIMIT, backend=backend
    )
    engine.simulate(geometry, torch=create_beam_torch(77, radius=200), max_steps=3, backend=backend)
    engine.simulate(
        geometry,
        photons=create_photons(300),
        hits="merged",
        losses=True,
        collection_efficiency={"Walls": [(0, 1), (180, 0)]},
        **STEP_LIMIT,
        backend=backend,
    )


def run_sampled_torches(geometry, backend):
    for shape in ("volume", "surface"):
        torch = {"shape": shape, "volumes": "*", "spectrum": "Liquid", "count": 99}
        engine.simulate(geometry, torch=torch, max_steps=3, slice=50, backend=backend)


def run_surface_query(geometry, backend):
    find_surface_names(geometry, [(0, 1), (1, 0)], backend)


def run_light_map(geometry, backend):
    engine.light_map(geometry, voxels=3, photons=9, wavelength=420, **STEP_LIMIT, backend=backend)


# The cases are independent, so they can compile in parallel.
KERNEL_CASES = [
    run_trace,
    *(
        _create_render_case(view | {"hide": ("Walls",)})
        for view in ({"cuts": ()}, {"cuts": ()} | MAGNIFIED)
    ),
    *(_create_render_case(view) for view in (CUT, CUT | MAGNIFIED)),
    _create_render_case(
        CUT | TRANSLUCENT, {"box": engine.Box((0, 0, 0), (400,) * 3, True), "selected": "Walls_PV"}
    ),
    _create_render_case({"slice": True}),
    _create_render_case(*_create_grid_views()),
    run_inspection,
    run_overlap_check,
    run_simulation,
    run_sampled_torches,
    run_surface_query,
    run_light_map,
]
