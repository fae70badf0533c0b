"""Selection of the kernel in which photons start, so that a CPU also tests a GPU's first stage."""

import pytest

from rayloupe.engine.optics import photon_kernels


def select_first_stage(monkeypatch, precision):
    monkeypatch.setattr(photon_kernels, "prefers_float_stage", lambda _: precision == "float32")


@pytest.fixture(params=["float32", "float64"])
def first_stage(request, monkeypatch):
    select_first_stage(monkeypatch, request.param)
