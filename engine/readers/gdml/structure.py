"""The <structure> section: volumes, assemblies, placements and the surfaces between them."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from ...core.arrays import Vector
from ...core.errors import InputError
from ...geometry.affine import IDENTITY, UNIT_SCALE, Affine, compose_affine, create_affine
from ...geometry.builder import AUTOMATIC_WORLD, Daughter, LogicalVolume, ModelBuilder
from ...geometry.model import MAX_PLACEMENT_RECORDS, OmittedVolume, Volume
from .assemblies import Assembly, Placeable, scale_positions
from .copies import Copy, check_copy_count, create_daughters
from .divisions import read_division
from .document import Element, get_line_number
from .materials import MaterialReader
from .parameterisations import read_parameterised
from .replicas import read_replica
from .scope import Scope, format_attribute, strip_pointer_suffix
from .solids import SolidReader
from .surface_links import SurfaceLinkReader

MAX_ASSEMBLY_DEPTH = 200
MAX_FORWARD_DEPTH = 50
UNIT_SCALE_TOLERANCE = 1e-8  # a scale factor this close to 1 in magnitude causes no warning
MIRROR_TOLERANCE = 0.01  # the largest rounding error in a factor of a mirroring scale


class StructureReader:
    """Reads the <structure> of a file and its includes. The first definition of a name is used.

    `read_include` returns the volume or assembly that a <file> element refers to.
    """

    def __init__(
        self,
        builder: ModelBuilder,
        materials: MaterialReader,
        solids: SolidReader,
        read_include: Callable[[Scope, Element], Placeable],
    ) -> None:
        self._builder = builder
        self._materials = materials
        self._solids = solids
        self._read_include = read_include
        self.colour_names: dict[int, str] = {}  # by logical volume index: its <colorref>
        self._volume_indices: dict[str, int] = {}
        self._links = SurfaceLinkReader(builder, solids.surface_indices, self._volume_indices)
        self._assemblies: dict[tuple[Scope, str], Assembly] = {}  # names are local to a file
        self._open_definitions: list[Placeable] = []  # placing one of these would be a cycle
        self._definitions: dict[Scope, dict[str, Element]] = {}  # for forward references
        self._forward_elements: set[Element] = set()  # read ahead of their position
        self._forward_depth = 0
        self._imprinted_count = 0

    def read_section(self, scope: Scope, section: Element) -> None:
        for element in scope.iterate_children(section):
            if element.tag in ("skinsurface", "bordersurface"):
                self._links.read_link(scope, element)
            elif element.tag not in ("volume", "assembly"):
                raise scope.create_unknown_element_error(element)
            elif element not in self._forward_elements:
                self._read_definition(scope, element)
        self._links.resolve_pending(scope)

    def get_root(
        self, scope: Scope, reference: Element, target_scope: Scope, key: str = "ref"
    ) -> Placeable:
        """Return the volume, or the assembly in `target_scope`, that a <world> or <file> names."""
        name = scope.read_name(reference, key)
        if name in self._volume_indices:
            return self._volume_indices[name]
        if (target_scope, name) in self._assemblies:
            return self._assemblies[target_scope, name]
        candidates: dict[str, Placeable] = {
            assembly_name: assembly
            for (assembly_scope, assembly_name), assembly in self._assemblies.items()
            if assembly_scope is target_scope
        }
        candidates |= self._volume_indices
        stem = strip_pointer_suffix(name)
        matches = [candidate for candidate in candidates if strip_pointer_suffix(candidate) == stem]
        if len(matches) != 1:
            raise scope.create_unknown_name_error(candidates, reference, "volume", name)
        scope.warn(reference, f"no volume is named '{name}', so '{matches[0]}' is used")
        return candidates[matches[0]]

    def create_world(self, scope: Scope, reference: Element, assembly: Assembly) -> int:
        """Add a vacuum volume that contains `assembly`, which the <world> `reference` names."""
        scope.warn(reference, "the world is an assembly, so it is placed in a box of vacuum")
        solid = self._builder.add_solid(AUTOMATIC_WORLD)
        material = self._materials.add_vacuum()
        source = scope.document.get_source(reference)
        volume = Volume(reference.get("ref"), -1, solid, material, source=source)
        world = self._builder.add_logical(volume)
        self._place_assembly(scope, reference, assembly, IDENTITY, self._builder.logicals[world])
        return world

    def _read_definition(self, scope: Scope, element: Element) -> None:
        open_count = len(self._open_definitions)
        try:
            if element.tag == "volume":
                self._read_volume(scope, element)
            else:
                self._read_assembly(scope, element)
        finally:
            del self._open_definitions[open_count:]

    def _resolve_solid(self, scope: Scope, volume: Element, children: dict[str, Element]) -> int:
        try:
            reference = scope.get_required_child(volume, children, "solidref")
            return scope.resolve_reference(self._solids.solid_indices, reference, "solid")
        except InputError as error:
            source = scope.document.get_source(volume)
            return self._builder.add_invalid_solid(scope.read_name(volume), source, str(error))

    def _read_volume(self, scope: Scope, element: Element) -> None:
        references: dict[str, Element] = {}
        for child in element.iterchildren("solidref", "materialref"):
            if child.tag in references and references[child.tag].get("ref") != child.get("ref"):
                scope.warn(child, f"duplicate {child.tag}: as in Geant4, only the last one is used")
            references[child.tag] = child
        volume = Volume(
            scope.read_name(element),
            -1,
            self._resolve_solid(scope, element, references),
            self._materials.get_volume_material(scope, element, references.get("materialref")),
            auxiliary=scope.read_auxiliary(element),
            source=scope.document.get_source(element),
        )
        index = self._builder.add_logical(volume)
        first_index = self._volume_indices.setdefault(volume.name, index)
        if first_index != index:
            first_source = self._builder.logicals[first_index].volume.source
            scope.warn_duplicate(element, "volume", first_source)
        mother = self._builder.logicals[index]
        self._open_definitions.append(index)
        for child in scope.iterate_children(element):
            if child.tag == "physvol":
                self._place_physvol(scope, child, mother)
            elif child.tag in ("replicavol", "divisionvol", "paramvol"):
                try:
                    self._place_copies(scope, child, mother)
                except InputError as error:
                    mother.omitted.append(_create_omission(child, error))
            elif child.tag == "colorref":
                self.colour_names[index] = child.get("ref")
            elif child.tag not in ("solidref", "materialref", "auxiliary"):
                scope.warn(child, "unknown element ignored, as in Geant4")

    def _read_assembly(self, scope: Scope, element: Element) -> None:
        assembly = Assembly(len(self._assemblies) + 1)
        if self._assemblies.setdefault((scope, scope.read_name(element)), assembly) is not assembly:
            scope.warn(
                element, "duplicate ignored, as in Geant4: an earlier assembly has the same name"
            )
        self._open_definitions.append(assembly)
        for child in element:
            if child.tag != "physvol":
                scope.warn(child, "ignored, as in Geant4: <assembly> may contain only <physvol>")
                continue
            try:
                member, matrix, _ = self._read_physvol(scope, child)
            except InputError as error:
                assembly.omitted[_create_omission(child, error)] = None
                continue
            if member is not None:
                assembly.add_member(member, matrix)
        if assembly.depth > MAX_ASSEMBLY_DEPTH:
            raise scope.create_error(
                element, f"assemblies are nested over {MAX_ASSEMBLY_DEPTH} deep"
            )

    def _read_forward_reference(self, scope: Scope, reference: Element, name: str) -> None:
        """Read the volume or assembly `name` now, if the file defines it later."""
        if scope not in self._definitions:
            elements = scope.document.root.xpath("structure/volume | structure/assembly")
            self._definitions[scope] = {
                element.get("name"): element for element in reversed(elements)
            }
        element = self._definitions[scope].get(name)
        if element is None or element in self._forward_elements:
            return
        if self._forward_depth >= MAX_FORWARD_DEPTH:
            return
        if not self._forward_elements:  # warn once: a file that is written top-down has thousands
            scope.warn(reference, f"'{name}' is defined after this use, which Geant4 rejects")
        self._forward_elements.add(element)
        self._forward_depth += 1
        try:
            self._read_definition(scope, element)
        finally:
            self._forward_depth -= 1

    def _resolve_placeable(self, scope: Scope, reference: Element) -> Placeable:
        name = scope.read_name(reference, "ref")
        if name not in self._volume_indices and (scope, name) not in self._assemblies:
            self._read_forward_reference(scope, reference, name)
        placeable = self._assemblies.get((scope, name)) or self._volume_indices.get(name)
        if placeable is None:
            raise scope.create_unknown_name_error(self._volume_indices, reference, "volume", name)
        if placeable in self._open_definitions:
            kind = "assembly" if isinstance(placeable, Assembly) else "volume"
            raise scope.create_error(reference, f"{kind} '{name}' would contain itself")
        return placeable

    def _read_physvol(
        self, scope: Scope, element: Element
    ) -> tuple[Assembly | int | None, Affine, Vector]:
        """Return the placed object or None, its rigid transform, and its scale's magnitudes."""
        vectors, children = scope.read_pose(element, "volumeref", "file")
        if "file" in children:
            placeable = self._read_include(scope, children["file"])
            if placeable in self._open_definitions:
                raise scope.create_error(
                    children["file"], "the included volume has the name of one of its ancestors"
                )
        elif "volumeref" in children:
            placeable = self._resolve_placeable(scope, children["volumeref"])
        else:
            scope.warn(element, "ignored, as in Geant4: it has no <volumeref>")
            return None, IDENTITY, UNIT_SCALE
        signs, magnitudes = _split_scale(scope, element, vectors["scale"])
        matrix = create_affine(vectors["position"], vectors["rotation"], signs, passive=True)
        return placeable, matrix, magnitudes

    def _add_physvol(self, name: str, element: Element) -> int:
        physvol = self._builder.add_physvol(name, get_line_number(element))
        self._links.add_physvol(name, physvol)
        return physvol

    def _get_volume_name(self, logical: int) -> str:
        return self._builder.logicals[logical].volume.name

    def _place_physvol(self, scope: Scope, element: Element, mother: LogicalVolume) -> None:
        try:
            placeable, matrix, scale = self._read_physvol(scope, element)
            copy_number = scope.read_integer(element, "copynumber")
        except InputError as error:
            mother.omitted.append(_create_omission(element, error))
            return
        if isinstance(placeable, Assembly):
            start = len(mother.daughters)
            self._place_assembly(scope, element, placeable, matrix, mother)
            if scale != UNIT_SCALE:
                mother.daughters[start:] = scale_positions(mother.daughters[start:], matrix, scale)
        elif placeable is not None:
            name = scope.read_name(element) or f"{self._get_volume_name(placeable)}_PV"
            physvol = self._add_physvol(name, element)
            mother.daughters.append(Daughter(placeable, physvol, copy_number, matrix))

    def _place_assembly(
        self,
        scope: Scope,
        element: Element,
        root: Assembly,
        root_matrix: Affine,
        mother: LogicalVolume,
    ) -> None:
        """Imprint `root` with Geant4's names and copy numbers, which border surfaces refer to."""
        self._imprinted_count += root.size
        if self._imprinted_count > MAX_PLACEMENT_RECORDS:
            raise scope.create_error(
                element, f"assemblies expand to over {MAX_PLACEMENT_RECORDS:,} placements"
            )
        mother.omitted += root.omitted
        self._imprint_members(element, root, root, root_matrix, 0, mother)

    def _imprint_members(
        self,
        element: Element,
        root: Assembly,
        assembly: Assembly,
        matrix: Affine,
        copy_base: int,
        mother: LogicalVolume,
    ) -> None:
        first_copy = (copy_base or len(mother.daughters)) + 1
        root.imprint_count += 1
        for index, (member, local_matrix) in enumerate(assembly.members):
            member_matrix = compose_affine(matrix, local_matrix)
            if isinstance(member, Assembly):
                member_base = 100 * index + copy_base
                self._imprint_members(element, root, member, member_matrix, member_base, mother)
            else:
                volume_name = self._get_volume_name(member)
                name = f"av_{root.number}_impr_{root.imprint_count}_{volume_name}_pv_{index}"
                physvol = self._add_physvol(name, element)
                daughter = Daughter(member, physvol, first_copy + index, member_matrix)
                mother.daughters.append(daughter)

    def _place_copies(self, scope: Scope, element: Element, mother: LogicalVolume) -> None:
        """Read a <replicavol>, <divisionvol> or <paramvol>."""
        builder = self._builder
        solids = builder.description.solids
        children = {child.tag: child for child in element}
        required_tags = ["volumeref"]
        if element.tag == "replicavol":
            required_tags.append("replicate_along_axis")
        for tag in required_tags:
            if tag not in children:
                scope.warn(element, f"ignored, as in Geant4: it has no <{tag}>")
                return
        reference = children["volumeref"]
        logical = self._resolve_placeable(scope, reference)
        if isinstance(logical, Assembly):
            raise scope.create_error(
                reference,
                f"{format_attribute(reference, 'ref')} is an assembly, but <{element.tag}> "
                "requires a volume",
            )
        is_parameterised = element.tag == "paramvol"
        daughter_solid = solids[builder.logicals[logical].volume.solid]
        mother_solid = solids[mother.volume.solid]
        template = daughter_solid if is_parameterised else mother_solid
        if template.error:
            raise InputError(template.error)
        name = scope.read_name(element) if element.tag == "divisionvol" else ""
        suffix = "param" if is_parameterised else "PV"
        physvol = self._add_physvol(name or f"{self._get_volume_name(logical)}_{suffix}", element)
        # An error in the solid of a copy is reported at `element`.
        identity = replace(daughter_solid, source=scope.document.get_source(element))

        def convert_copies(copies: list[Copy]) -> list[Daughter]:
            return create_daughters(builder, logical, physvol, copies, identity)

        if is_parameterised:
            copies = read_parameterised(scope, element, daughter_solid)
            if not copies:
                scope.warn(element, "ignored, as in Geant4: it has no <parameters>")
                return
            check_copy_count(scope, element, len(copies))
            mother.daughters += convert_copies(copies)
        elif element.tag == "replicavol":
            replica = read_replica(scope, element, children["replicate_along_axis"])
            mother.copy_generators.append(
                lambda solid: convert_copies(replica.create_copies(builder, solid))
            )
        else:
            division = read_division(scope, element, mother_solid, daughter_solid)
            mother.copy_generators.append(
                lambda solid: convert_copies(division.create_copies(solids[solid]))
            )


def _create_omission(placement: Element, error: InputError) -> OmittedVolume:
    references = placement.xpath("volumeref/@ref | file/@name")
    return OmittedVolume(str(references[-1]) if references else placement.tag, str(error))


def _split_scale(scope: Scope, element: Element, scale: Vector) -> tuple[Vector, Vector]:
    """Return the signs and magnitudes of a placement's scale. Geant4 never resizes a volume."""
    if scale == UNIT_SCALE:
        return scale, scale
    x, y, z = scale
    signs = math.copysign(1, x), math.copysign(1, y), math.copysign(1, z)
    if all(math.isclose(abs(factor), 1, rel_tol=UNIT_SCALE_TOLERANCE) for factor in scale):
        return signs, UNIT_SCALE
    determinant = x * y * z
    is_rounded = all(abs(abs(factor) - 1) <= MIRROR_TOLERANCE for factor in scale)
    is_in_assembly = element.getparent().tag == "assembly"  # where Geant4 does not check a mirror
    if not (determinant > 0 or is_rounded or (is_in_assembly and determinant)):
        raise scope.create_error(
            element, f"scale={scale} must not both mirror and resize, or be 0; use a <scaledSolid>"
        )
    scope.warn(element, f"scale={scale} resizes no volume, as in Geant4; use a <scaledSolid>")
    return signs, (abs(x), abs(y), abs(z))
