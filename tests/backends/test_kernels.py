"""Compilation of the kernels, and their launch through a back end."""

from dataclasses import replace

import pytest

from rayloupe import engine
from rayloupe.engine.backends import CpuBackend, KernelVariant
from rayloupe.engine.geometry.bvh import BVH_BUILD_KERNEL
from rayloupe.engine.geometry.containment import CONTAINMENT_KERNEL
from rayloupe.engine.overlap_check.proofs import OVERLAP_PROOFS_KERNEL
from support.kernel_specs import create_full_variant, find_kernel_specs, list_kernel_sources
from support.requirements import skip_or_fail

CPU_ONLY_KERNELS = (BVH_BUILD_KERNEL, CONTAINMENT_KERNEL, OVERLAP_PROOFS_KERNEL)
GPU_KERNELS = [spec for spec in find_kernel_specs() if spec not in CPU_ONLY_KERNELS]


def test_every_kernel_has_exactly_one_spec():
    assert [spec.source for spec in find_kernel_specs()] == list_kernel_sources()


def list_compilation_cases():
    """Yield each kernel with the precisions that the engine uses it in."""
    for spec in GPU_KERNELS:
        is_frame_kernel = spec.name.startswith(("render", "beams"))
        yield pytest.param(spec, "double", {}, id=f"{spec.name}-double")
        if is_frame_kernel or spec.name in ("trace", "pick", "postprocess"):
            has_pairs = is_frame_kernel and spec.name != "render_grid"
            features = {"FLOAT_PAIRS": 1} if has_pairs else {}
            yield pytest.param(spec, "float", features, id=f"{spec.name}-float")


@pytest.mark.slow
@pytest.mark.parametrize(("spec", "precision", "features"), list(list_compilation_cases()))
def test_kernel_compiles_for_the_oldest_gpu_of_cuda_13(spec, precision, features):
    try:
        from rayloupe.engine.backends import nvrtc
    except ImportError:
        skip_or_fail("NVRTC is not installed")
    variant = create_full_variant(precision)
    binary = nvrtc.compile_cubin(spec, replace(variant, features=variant.features | features), "75")
    assert binary.read_bytes().startswith(b"\x7fELF")


def test_missing_compiler_error_gives_installation_hint(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(engine.MissingRequirementError, match=r"Install g\+\+"):
        engine.select_backend("cpu").compile_kernel(BVH_BUILD_KERNEL, KernelVariant())


def test_get_kernel_compiles_once_per_backend():
    backend = CpuBackend(1)
    assert not backend.has_kernel(BVH_BUILD_KERNEL)
    assert backend.get_kernel(BVH_BUILD_KERNEL) is backend.get_kernel(BVH_BUILD_KERNEL)
    assert backend.has_kernel(BVH_BUILD_KERNEL)


def test_trace_of_device_arrays_returns_device_arrays(backend):
    origin = backend.to_device([[0.0, 0, 0]])
    direction = backend.to_device([[1.0, 0, 0]])
    result = engine.trace("demo:small", origin, direction, backend=backend)
    assert type(result.distance) is type(origin)
    assert float(result.distance[0]) == pytest.approx(2100)
    assert result.after.tolist() == ["vessel"]


def test_render_on_device_returns_device_array(backend):
    image = engine.render("demo:small", size=(4, 4), on_device=True, backend=backend)
    assert type(image.rgba) is type(backend.to_device([0.0]))
