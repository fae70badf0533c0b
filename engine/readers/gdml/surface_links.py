"""<skinsurface> and <bordersurface>, which attach optical surfaces to volumes and placements."""

from ...core.errors import InputError
from ...geometry.builder import ModelBuilder
from ...geometry.model import Border, Skin, SourceLocation
from .document import Element
from .scope import Scope, strip_pointer_suffix

_Targets = tuple[int, ...]  # the logical volume of a skin, or the two physvols of a border


class SurfaceLinkReader:
    """Reads the links of a file and its includes. An unknown name stops only a simulation."""

    def __init__(
        self, builder: ModelBuilder, surface_indices: dict[str, int], volume_indices: dict[str, int]
    ) -> None:
        self._description = builder.description
        self._surface_indices = surface_indices
        self._volume_indices = volume_indices
        self._physvol_indices: dict[str, int] = {}
        self._ambiguous_physvols: set[int] = set()  # a later physvol has the same name
        self._first_links: dict[_Targets, tuple[int, SourceLocation]] = {}  # surface and source
        self._pending_links: dict[Scope, list[Element]] = {}

    def add_physvol(self, name: str, index: int) -> None:
        first_index = self._physvol_indices.setdefault(name, index)
        if first_index != index:
            self._ambiguous_physvols.add(first_index)

    def read_link(self, scope: Scope, element: Element) -> None:
        try:
            self._add_link(scope, element)
        except InputError as error:
            if next(element.iterancestors("loop"), None) is None:
                self._pending_links.setdefault(scope, []).append(element)
            else:  # the loop variable will not have this value again
                self._description.surface_errors.append(scope.defer_error(error))

    def resolve_pending(self, scope: Scope) -> None:
        """Retry the links that failed, since they may precede their volumes."""
        for element in self._pending_links.pop(scope, []):
            try:
                self._add_link(scope, element)
                scope.warn(element, "it precedes a definition that it uses, which Geant4 rejects")
            except InputError as error:
                self._description.surface_errors.append(scope.defer_error(error))

    def _add_link(self, scope: Scope, element: Element) -> None:
        is_skin = element.tag == "skinsurface"
        tag, expected_count = ("volumeref", 1) if is_skin else ("physvolref", 2)
        references = [child for child in element if child.tag == tag]
        if len(references) != expected_count:
            cause = f"it needs {expected_count} <{tag}>, got {len(references)}"
            if len(references) < expected_count:
                scope.warn(element, f"ignored, as in Geant4: {cause}")
                return
            scope.warn(element, f"{cause}: the {'last is' if is_skin else 'first two are'} used")
        surface = scope.resolve_reference(
            self._surface_indices, element, "surface", key="surfaceproperty"
        )
        name = strip_pointer_suffix(scope.read_name(element))
        source = scope.document.get_source(element)
        targets: _Targets
        if is_skin:
            logical = scope.resolve_reference(self._volume_indices, references[-1], "volume")
            self._description.skins.append(Skin(name, surface, logical, source))
            targets = (logical,)
        else:
            leaving, entering = self._resolve_physvols(scope, references[:2])
            self._description.borders.append(Border(name, surface, leaving, entering, source))
            targets = (leaving, entering)
        first_surface, first_source = self._first_links.setdefault(targets, (surface, source))
        if first_surface != surface:
            scope.warn(
                element,
                f"duplicate ignored, as in Geant4: {scope.format_source(first_source)} covers the "
                "same surface",
            )

    def _resolve_physvols(self, scope: Scope, references: list[Element]) -> list[int]:
        physvols = [
            scope.resolve_reference(self._physvol_indices, reference, "physvol")
            for reference in references
        ]
        for reference, physvol in zip(references, physvols, strict=True):
            if physvol in self._ambiguous_physvols:
                scope.warn(
                    reference,
                    f"several physvols are named '{scope.read_name(reference, 'ref')}': as in "
                    "Geant4, only the first has this surface",
                )
        return physvols
