"""The formats of an image's buffers, and the device state that persists between its launches."""

from typing import Any, TypeAlias

import numpy as np

from ..backends import Backend
from ..backends.structs import get_dtypes
from ..core.arrays import Array, DeviceArray
from .annotations.legend import Legend
from .appearance import AppearanceTable
from .palette import OVERLAP_COLOUR

# The dtype and the shape of one pixel, by buffer name.
BufferFormats: TypeAlias = dict[str, tuple[type[np.generic], tuple[int, ...]]]
PIXEL_FORMATS: BufferFormats = {
    "colour": (np.uint8, (4,)),
    "depth": (np.float32, ()),
    "volume": (np.int64, ()),
}
TRANSPARENCY_FORMATS: BufferFormats = {
    "layer_depths": (np.float32, (4,)),
    "layer_colours": (np.float32, (4,)),
}


class Film:
    """The intermediate buffers of one image that is drawn in several samples or bands.

    Each method waits for pending launches before it replaces a buffer that they may be using.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._pixel_buffers: dict[str, DeviceArray] = {}
        self._legend_table: AppearanceTable | None = None
        self._legend_counters: DeviceArray = None
        self._host_highlights: Array | None = None
        self._device_highlights: DeviceArray = None

    def _reserve_buffer(self, name: str, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        if len(self._pixel_buffers.get(name, ())) < shape[0]:
            self._backend.synchronize()
            self._pixel_buffers[name] = self._backend.empty(shape, dtype)
        return self._pixel_buffers[name]

    def get_sample_sums(self, pixel_count: int) -> DeviceArray:
        """Return a float32 array of at least (`pixel_count`, 3), for accumulating linear RGB."""
        return self._reserve_buffer("sums", (pixel_count, 3), np.float32)

    def get_gbuffer(self, pixel_count: int) -> DeviceArray:
        """Return an array of at least `pixel_count` GBufferSample."""
        return self._reserve_buffer("gbuffer", (pixel_count,), get_dtypes("float")["GBufferSample"])

    def get_beams(self, beam_count: int) -> DeviceArray:
        """Return an array of at least `beam_count` Beam."""
        return self._reserve_buffer("beams", (beam_count,), get_dtypes("float")["Beam"])

    def upload_highlights(self, highlights: Array) -> DeviceArray:
        """Return a device copy of a SensorHighlight array, reusing the last if it is the same."""
        if highlights is not self._host_highlights:
            self._backend.synchronize()
            nonempty = highlights if len(highlights) else np.zeros(1, highlights.dtype)
            self._device_highlights = self._backend.to_device(nonempty)
            self._host_highlights = highlights
        return self._device_highlights

    def get_legend_counters(self, table: AppearanceTable, *, reset: bool) -> DeviceArray:
        """Return one LegendCounter per entry of `table`, zeroed if `reset` or `table` is new."""
        if reset or table is not self._legend_table:
            self._backend.synchronize()
            dtype = get_dtypes("float")["LegendCounter"]
            self._legend_counters = self._backend.zeros((len(table.drawn) + 1,), dtype)
            self._legend_table = table
        return self._legend_counters

    def get_legend(self) -> Legend:
        """Return the legend of the slice that was drawn last."""
        if self._legend_table is None:
            return ()
        counters = self._backend.to_host(
            self._legend_counters, get_dtypes("float")["LegendCounter"]
        )
        areas = counters["area"] + counters["is_visible"]
        overlap_entry = ((OVERLAP_COLOUR, "overlap"),) if areas[0] else ()
        return overlap_entry + self._legend_table.create_legend(areas[1:])
