"""The PTX of the OptiX modules, which can be checked without a GPU."""

import pytest

from rayloupe import engine
from rayloupe.engine.backends.optix import programs
from support.kernel_specs import create_full_variant, find_kernel_specs
from support.requirements import skip_or_fail

TRAVERSAL_KERNELS = [spec for spec in find_kernel_specs() if spec.traversal]
TRAVERSAL_PROGRAMS = list(dict.fromkeys(spec.traversal for spec in TRAVERSAL_KERNELS))
FORBIDDEN_PTX = b"cvta.const .shared bar.sync barrier. %tid prefetch. .cs. match. shfl.".split()


def compile_ptx(source, precision, options):
    try:
        programs.get_header_directory()
        from rayloupe.engine.backends import nvrtc  # noqa: F401
    except (ImportError, engine.MissingRequirementError):
        skip_or_fail("NVRTC and the OptiX headers are not both installed")
    return programs.compile_module(source, create_full_variant(precision), "90", options)


def test_rendering_tracing_and_transport_use_optix():
    expected = {"render", "render_capped", "render_general", "render_grid", "trace", "simulate"}
    assert {spec.name for spec in TRAVERSAL_KERNELS} >= expected


@pytest.mark.slow
@pytest.mark.parametrize("spec", TRAVERSAL_KERNELS, ids=lambda spec: spec.name)
def test_kernel_traces_and_has_no_forbidden_instructions(spec):
    precision = "float" if spec.name == "render" else "double"
    ptx = compile_ptx(spec.source, precision, programs.get_kernel_options(has_triangles=True))
    assert b"__raygen__kernel" in ptx
    assert b"_optix_trace" in ptx
    assert b"_optix_call_continuation_callable" in ptx
    assert not [instruction for instruction in FORBIDDEN_PTX if instruction in ptx]


@pytest.mark.slow
@pytest.mark.parametrize("traversal", TRAVERSAL_PROGRAMS, ids=lambda traversal: traversal.source)
def test_traversal_programs_do_not_trace(traversal):
    ptx = compile_ptx(traversal.source, "double", programs.TRAVERSAL_PROGRAM_OPTIONS)
    assert all(f"__intersection__{name}".encode() in ptx for name in traversal.intersections)
    assert b"_optix_trace" not in ptx


@pytest.mark.slow
def test_mesh_program_has_one_trace_call():
    ptx = compile_ptx(programs.MESH_PROGRAM_SOURCE, "double", programs.MESH_PROGRAM_OPTIONS)
    assert b"__continuation_callable__cross" in ptx
    assert ptx.count(b"_optix_trace") == 1
