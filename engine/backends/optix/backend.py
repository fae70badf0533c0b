"""The OptiX back end: the CUDA back end, with hardware traversal for kernels that support it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ..arguments import KernelArguments
from ..base import Kernel, KernelVariant
from ..cuda import CudaBackend
from ..kernel_spec import KernelSpec
from ..traversal import TraversalInput
from . import programs
from .acceleration import DriverBuilder
from .driver import Driver
from .pipeline import Pipeline, create_module


class OptixBackend(CudaBackend):
    name = "optix"
    has_hardware_traversal = True

    def __init__(self, device_index: int | None = None) -> None:
        super().__init__(device_index)
        programs.get_header_directory()  # raises an error if the headers are missing
        self.driver = Driver()
        self._modules: dict[bytes, int] = {}  # handles, by PTX
        self._pipelines: dict[tuple[int, ...], Pipeline] = {}  # by module handles

    def _get_module(self, source: str, variant: KernelVariant, options: tuple[str, ...]) -> int:
        ptx = programs.compile_module(source, variant, self.architecture, options)
        if ptx not in self._modules:
            self._modules[ptx] = create_module(self.driver, ptx)
        return self._modules[ptx]

    def compile_traversal_kernel(
        self, spec: KernelSpec, variant: KernelVariant, traversal_input: TraversalInput
    ) -> Kernel:
        if spec.traversal is None:
            return self.compile_kernel(spec, variant)
        self.device.use()
        scene = traversal_input.scene
        program_variant = replace(variant, features=scene.features)
        module_inputs = [
            (spec.source, variant, programs.get_kernel_options(has_triangles=scene.has_triangles)),
            (spec.traversal.source, program_variant, programs.TRAVERSAL_PROGRAM_OPTIONS),
        ]
        if scene.has_triangles:
            module_inputs.append(
                (programs.MESH_PROGRAM_SOURCE, program_variant, programs.MESH_PROGRAM_OPTIONS)
            )
        # The modules compile while this thread builds the acceleration structures.
        with ThreadPoolExecutor(initializer=self.device.use) as pool:
            futures = [pool.submit(self._get_module, *inputs) for inputs in module_inputs]
            launch_params = scene.get_launch_params(DriverBuilder(self.driver, self))
            modules = tuple(future.result() for future in futures)
        if modules not in self._pipelines:
            self._pipelines[modules] = Pipeline(self.driver, self, spec.traversal, modules)
        pipeline = self._pipelines[modules]

        def launch(arguments: KernelArguments, first: int, end: int) -> None:
            self.launch_gate.wait()
            # The reference to `traversal_input` also keeps the acceleration structures alive.
            pipeline.launch(launch_params, arguments, traversal_input.tables, first, end)

        return launch
