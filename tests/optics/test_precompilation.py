"""Compilation of the photon kernels ahead of a simulation."""

import pytest

from rayloupe import engine
from rayloupe.engine.optics.precompilation import start_photon_compilation
from support.optics import OpticalGeometryBuilder, create_point_torch


@pytest.mark.slow
def test_simulation_after_precompilation_compiles_nothing(load_gdml, backend, monkeypatch):
    builder = OpticalGeometryBuilder()
    geometry = load_gdml(builder.create_detector_gdml(builder.add_material("Air", RINDEX=1), 300))
    start_photon_compilation(geometry, backend).join()
    compiled_sources = []
    compile_kernel = backend.compile_kernel

    def record_compilation(spec, variant):
        compiled_sources.append(spec.source)
        return compile_kernel(spec, variant)

    monkeypatch.setattr(backend, "compile_kernel", record_compilation)
    event = engine.simulate(geometry, torch=create_point_torch(100), backend=backend)
    assert (event.summary["photons"], compiled_sources) == (100, [])
