"""Functions and a builder that format GDML elements as text. Lengths are in mm, angles in rad."""

import math
from collections.abc import Iterable, Iterator

from ...core.arrays import Array, Vector


def format_element(kind: str, /, *children: str, **attributes: object) -> str:
    """Return the element `kind`. A float attribute has 10 significant digits."""
    text = "".join(
        f' {key}="{value:.10g}"' if isinstance(value, float) else f' {key}="{value}"'
        for key, value in attributes.items()
    )
    return f"<{kind}{text}>{''.join(children)}</{kind}>" if children else f"<{kind}{text}/>"


def join_lines(lines: Iterable[str]) -> str:
    return "\n" + "\n".join(lines) + "\n"


def _format_vector(tag: str, name: str, vector: Vector) -> str:
    x, y, z = vector
    return format_element(tag, name=name, x=x, y=y, z=z)


def format_physvol(
    volume: str, position: Vector = (0, 0, 0), rotation: Vector = (0, 0, 0), copy: int | None = None
) -> str:
    name = f"{volume}_pv" if copy is None else f"{volume}_pv{copy}"
    children = [format_element("volumeref", ref=volume)]
    if any(position):
        children.append(_format_vector("position", f"{name}_at", position))
    if any(rotation):
        children.append(_format_vector("rotation", f"{name}_turn", rotation))
    return format_element("physvol", *children, name=name, copynumber=copy or 0)


def format_inward_physvols(
    volume: str, directions: Array, radius: float, first_copy: int = 0
) -> Iterator[str]:
    """Yield a placement at `radius` along each of `directions` (N, 3), with +z facing inwards."""
    for copy, (x, y, z) in enumerate(directions.tolist(), first_copy):
        rotation = (math.atan2(-y, -z), math.asin(x), 0.0)  # GDML rotations are passive
        yield format_physvol(volume, (radius * x, radius * y, radius * z), rotation, copy)


class GdmlBuilder:
    """Collects solids, volumes and surface links. A solid's or volume's method returns its name."""

    def __init__(self) -> None:
        self.solids: list[str] = []
        self.volumes: list[str] = []
        self.surface_links: list[str] = []

    def add_solid(self, kind: str, name: str, *children: str, **attributes: object) -> str:
        self.solids.append(format_element(kind, *children, name=f"{name}_solid", **attributes))
        return f"{name}_solid"

    def add_tube(self, name: str, rmin: float, rmax: float, length: float) -> str:
        return self.add_solid(
            "tube", name, rmin=rmin, rmax=rmax, z=length, deltaphi=360, aunit="deg"
        )

    def add_ellipsoid(
        self, name: str, radius: float, half_height: float, z_range: tuple[float, float] = (0, 0)
    ) -> str:
        low, high = z_range if any(z_range) else (-half_height, half_height)
        return self.add_solid(
            "ellipsoid", name, ax=radius, by=radius, cz=half_height, zcut1=low, zcut2=high
        )

    def add_polycone(self, name: str, *zplanes: tuple[float, float]) -> str:
        """Add a solid of revolution through `zplanes`, each of which is (z, rmax)."""
        planes = (format_element("zplane", z=z, rmin=0, rmax=r) for z, r in zplanes)
        return self.add_solid("polycone", name, *planes, startphi=0, deltaphi=360, aunit="deg")

    def add_boolean(
        self,
        kind: str,
        name: str,
        first_solid: str,
        second_solid: str,
        position: Vector = (0, 0, 0),
    ) -> str:
        children = [
            format_element("first", ref=first_solid),
            format_element("second", ref=second_solid),
        ]
        if any(position):
            children.append(_format_vector("position", f"{name}_shift", position))
        return self.add_solid(kind, name, *children)

    def add_volume(self, name: str, material: str, solid: str, *children: str) -> str:
        references = [
            format_element("materialref", ref=material),
            format_element("solidref", ref=solid),
        ]
        self.volumes.append(
            format_element("volume", join_lines([*references, *children]), name=name)
        )
        if material == "Steel":
            reference = format_element("volumeref", ref=name)
            self.surface_links.append(
                format_element(
                    "skinsurface", reference, name=f"{name}_skin", surfaceproperty="steel"
                )
            )
        return name

    def add_border(self, surface: str, leaving: str, entering: str) -> None:
        references = (
            format_element("physvolref", ref=f"{volume}_pv") for volume in (leaving, entering)
        )
        name = f"{entering}_border"
        self.surface_links.append(
            format_element("bordersurface", *references, name=name, surfaceproperty=surface)
        )

    def add_bulb(self, name: str, glass: str, front: str, back: str, *dynodes: str) -> str:
        """Add a glass volume with two vacua: a detecting one in front, and a mirror behind."""
        sensitive = format_element("auxiliary", auxtype="SensDet", auxvalue="PhotonDetector")
        cathode = self.add_volume(f"{name}_cathode", "Vacuum", front, sensitive)
        vacuum = self.add_volume(f"{name}_vacuum", "Vacuum", back, *dynodes)
        bulb = self.add_volume(
            f"{name}_glass", "Glass", glass, format_physvol(cathode), format_physvol(vacuum)
        )
        self.add_border("cathode", bulb, cathode)
        self.add_border("mirror", bulb, vacuum)
        return bulb
