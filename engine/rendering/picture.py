"""Picture, the result of rendering a view."""

import io
from dataclasses import dataclass, field

from PIL import Image

from ..core.arrays import DeviceArray, to_host_array
from .annotations.canvas import AnnotationImage
from .view import View


@dataclass(frozen=True, repr=False)
class Picture:
    """A rendered image, with row 0 at the top.

    `depth` and `volume` describe the first surface at each pixel's centre.

    Attributes:
        rgba: (H, W, 4) uint8 sRGB colours.
        depth: (H, W) float32 distance in mm along the view axis; infinity on a miss.
        volume: (H, W) int64 placement id; -1 on a miss.
        view: The resolved view, with `eye`, `look`, `up` and `cuts` set.
        transparency_layers: Buffers for compositing an event into a translucent view.
        annotation_images: Annotations that have not been drawn into `rgba`.
    """

    rgba: DeviceArray
    depth: DeviceArray
    volume: DeviceArray
    view: View
    transparency_layers: dict[str, DeviceArray] = field(default_factory=dict)
    annotation_images: tuple[AnnotationImage, ...] = ()

    def __repr__(self) -> str:
        height, width = self.rgba.shape[:2]
        return f"<Picture of {width}x{height} pixels>"

    def _repr_png_(self) -> bytes:
        """Return a PNG, which notebooks display inline."""
        png = io.BytesIO()
        Image.fromarray(to_host_array(self.rgba)).save(png, "PNG", compress_level=3)
        return png.getvalue()
