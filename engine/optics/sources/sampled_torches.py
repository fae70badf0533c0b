"""The source for gensteps that include torches which cuda/optics/sample_torch.cu generates."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from ...backends import Backend, KernelArguments, KernelSpec
from ...backends.structs import get_dtypes
from ...core.arrays import Array
from ...core.errors import InputError
from ...core.user_warnings import warn_user
from ...geometry.geometry import Geometry
from ...navigation.device_geometry import get_device_geometry
from ...transport.source import Source
from .emission_tree import get_emission_tree
from .genstep_source import NO_MATERIAL, GenstepSource, find_materials
from .spectra import LOCAL_SCINTILLATION, InlineSpectrum, Spectrum, upload_spectra
from .torch import Torch, normalize_vector
from .torch_text import unpack_texts

SAMPLE_TORCH_KERNEL = KernelSpec("optics/sample_torch.cu", block_size=128, grain_size=256)
MEMORY_DIVISOR = 8  # a batch's photons take at most this fraction (1/n) of the free memory
MAX_MISSED_FRACTION = 1e-3
MIN_MISSED_COUNT = 10


class _SampledTorch(NamedTuple):
    params: KernelArguments  # SampleTorchParams, without the fields that all torches share
    rows: Array  # the indices of its gensteps, in ascending order


def _decode_torch(text: bytes) -> tuple[Torch, Spectrum]:
    """Return the torch and its spectrum. Unlike `read_torch`, this never opens a file."""
    try:
        torch = msgspec.json.decode(text, type=Torch)
        if torch.wavelength is None:
            return torch, msgspec.convert(torch.spectrum, Spectrum)
    except (msgspec.MsgspecError, ValueError) as error:
        raise InputError(
            f"the gensteps after a torch's must hold its description, unchanged: {error}"
        ) from error
    wavelengths = np.unique(torch.wavelength).tolist()
    return torch, InlineSpectrum(wavelength=wavelengths, values=[1.0] * len(wavelengths))


def _create_torch_params(
    text: bytes, gensteps: Array, rows: Array, geometry: Geometry, backend: Backend
) -> KernelArguments:
    """Return the torch's SampleTorchParams, and set the material of its gensteps if needed."""
    torch, spectrum = _decode_torch(text)
    params = KernelArguments(
        "SampleTorchParams",
        axis=normalize_vector(torch.direction or (0, 0, 1)),
        polarisation=torch.polarisation_vector,
        radius=torch.radius or 0,
        max_versine=2 * math.sin(math.radians(torch.max_angle) / 2) ** 2,
        is_lambertian=torch.is_lambertian,
        is_inward=torch.side == "inward",
    )
    material_indices = np.zeros(0, int)
    if torch.globs:
        params["tree"], material_indices = get_emission_tree(
            geometry, backend, torch.globs, is_surface=torch.shape == "surface"
        )
    elif spectrum == LOCAL_SCINTILLATION:
        material_indices = find_materials(geometry, backend, gensteps["position"][rows])
        if NO_MATERIAL in material_indices:
            raise InputError(f"a torch with spectrum='{spectrum}' must be inside the world")
        gensteps["material"][rows] = material_indices
    params["spectra"] = upload_spectra(geometry, backend, spectrum, set(material_indices.tolist()))
    return params


class SampledTorchSource(GenstepSource):
    """Generates the photons of sampled torches into a buffer, before each batch is transported."""

    def __init__(
        self,
        geometry: Geometry,
        backend: Backend,
        gensteps: Array,
        event_ranges: Array,
        rows_by_text: dict[bytes, Array],
    ) -> None:
        self._torches = []
        for index, (text, rows) in enumerate(rows_by_text.items()):
            params = _create_torch_params(text, gensteps, rows, geometry, backend)
            params["torch_index"] = gensteps["words"].view(np.int32)[rows, 0, 0] = index
            self._torches.append(_SampledTorch(params, rows))
        super().__init__(geometry, backend, gensteps)
        self._backend = backend
        self._device = get_device_geometry(geometry, backend, "double")
        self._events = backend.to_device(event_ranges)
        self._first_primaries = np.append(0, np.cumsum(gensteps["photon_count"], dtype=np.int64))
        self._dtype = get_dtypes("double")["SampledPhoton"]
        affordable_size = backend.get_free_bytes() // (MEMORY_DIVISOR * self._dtype.itemsize)
        self._max_batch_size = max(1, min(backend.preferred_batch_size, affordable_size))
        # A CPU takes one photon for each index, which keeps its memory accesses consecutive.
        self._max_thread_count = backend.threads if backend.on_gpu else self._max_batch_size
        self._missed_count = backend.zeros((1,), np.uint64)
        self._sampled_count = 0
        self._has_warned = False

    def limit_batch(self, batch: range) -> range:
        return batch[: self._max_batch_size]

    def begin_batch(self, batch: range) -> None:
        source = self._arguments["genstep"]
        if source["sampled"] is None or len(source["sampled"]) < len(batch):
            source["sampled"] = self._backend.empty((len(batch),), self._dtype)
        kernel = self._device.get_kernel(SAMPLE_TORCH_KERNEL, OPTICS=0)
        for params, rows in self._torches:
            first = max(batch.start, int(self._first_primaries[rows[0]]))
            end = min(batch.stop, int(self._first_primaries[rows[-1] + 1]))
            if first < end:
                thread_count = min(end - first, self._max_thread_count)
                params.update(
                    geometry=self._device.arguments,
                    source=source,
                    events=self._events,
                    batch_start=batch.start,
                    first_primary=first,
                    end_primary=end,
                    thread_count=thread_count,
                    missed_count=self._missed_count,
                )
                kernel(params, 0, thread_count)
        self._sampled_count += len(batch)
        self._check_uniformity()

    def _check_uniformity(self) -> None:
        missed_count = int(self._backend.to_host(self._missed_count)[0])
        limit = MIN_MISSED_COUNT + MAX_MISSED_FRACTION * self._sampled_count
        if missed_count > limit and not self._has_warned:
            self._has_warned = True
            warn_user(
                f"the torch is not uniform: about {missed_count / self._sampled_count:.1%} of its "
                "photons belong in a small, thick part of a thin volume, but start elsewhere in it"
            )


def create_genstep_source(
    geometry: Geometry, backend: Backend, gensteps: Array, event_ranges: Array
) -> Source:
    """Return the source for the result of `create_device_gensteps`, and (events,) EventRange."""
    if rows_by_text := unpack_texts(gensteps):
        return SampledTorchSource(geometry, backend, gensteps, event_ranges, rows_by_text)
    return GenstepSource(geometry, backend, gensteps)
