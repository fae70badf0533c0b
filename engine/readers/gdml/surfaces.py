"""The <opticalsurface> element: its model, finish, type, value and properties."""

import difflib

from ...core.errors import InputError
from ...geometry.builder import ModelBuilder
from ...geometry.model import OpticalSurface
from .document import Element
from .properties import read_properties
from .scope import Scope

# A file may give each of these by name or by index. Geant4 reads an unknown name as the last entry.
MODELS = ["glisur", "unified", "LUT", "DAVIS", "dichroic"]
TYPES = [f"dielectric_{end}" for end in ("metal", "dielectric", "LUT", "LUTDAVIS", "dichroic")]
TYPES += ["firsov", "x_ray"]
_PAINTS = ("", "frontpainted", "backpainted")
_WRAPPINGS = "lumirrorair lumirrorglue air teflonair tioair tyvekair vm2000air vm2000glue".split()
FINISHES = [face + paint for face in ("polished", "ground") for paint in _PAINTS]
FINISHES += [
    face + wrapping for face in ("polished", "etched", "ground") for wrapping in _WRAPPINGS
]
FINISHES += [
    f"{face}{wrapping}_LUT"
    for face in ("Rough", "Polished")
    for wrapping in ("", "Teflon", "ESR", "ESRGrease")
] + ["Detector_LUT"]

CHOICES = {"model": MODELS, "finish": FINISHES, "type": TYPES}
SCHEMA_DEFAULTS = {"model": "glisur", "finish": "polished", "type": "dielectric_dielectric"}
SCHEMA_DEFAULT_VALUE = 1.0


def _read_choice(scope: Scope, element: Element, key: str) -> str:
    choices = CHOICES[key]
    text: str = element.get(key, SCHEMA_DEFAULTS[key])
    choices_by_index = {str(index): choice for index, choice in enumerate(choices)}
    if text in choices or text in choices_by_index:
        return choices_by_index.get(text, text)
    matches = difflib.get_close_matches(text[:100].lower(), choices, 1)
    hint = f"; did you mean '{matches[0]}'?" if matches else ""
    scope.warn(element, f'unknown {key}="{text[:80]}" is read as {choices[-1]}, as in Geant4{hint}')
    return choices[-1]


def _read_value(scope: Scope, element: Element, finish: str) -> float:
    """Return the attribute `value`, or Geant4's default for it.

    Geant4 applies the schema's defaults only if it validates, which a missing choice requires.
    """
    if element.get("value") is not None:
        return scope.read_number(element, "value")
    needs_validation = any(element.get(key) is None for key in CHOICES)
    value = SCHEMA_DEFAULT_VALUE if needs_validation else 0.0
    if finish in ("ground", "groundbackpainted", "polishedbackpainted"):
        scope.warn(
            element,
            f"value is missing, and is read as {value:g}: Geant4 uses {SCHEMA_DEFAULT_VALUE:g} "
            "when it validates against the schema, and 0 otherwise",
        )
    return value


def read_surface(
    scope: Scope, element: Element, builder: ModelBuilder, surface_indices: dict[str, int]
) -> None:
    """Add a surface to the model and to `surface_indices`, unless its name is a duplicate."""
    model, finish, surface_type = (_read_choice(scope, element, key) for key in CHOICES)
    surface = OpticalSurface(
        scope.read_name(element),
        model,
        finish,
        surface_type,
        source=scope.document.get_source(element),
    )
    try:
        surface.value = _read_value(scope, element, finish)
    except InputError as error:
        surface.definition_error = scope.defer_error(error)
    read_properties(scope, element, surface)
    surfaces = builder.description.surfaces
    if surface_indices.setdefault(surface.name, len(surfaces)) == len(surfaces):
        surfaces.append(surface)
        return
    first = surfaces[surface_indices[surface.name]]
    if any(
        getattr(first, key) != getattr(surface, key) for key in (*CHOICES, "value", "properties")
    ):
        scope.warn_duplicate(element, "surface", first.source)
