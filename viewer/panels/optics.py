"""The Optics panel: edits the properties of materials and surfaces, and lists the overrides."""

from imgui_bundle import imgui

from ...engine.geometry.globs import escape_glob
from ...engine.geometry.model import OpticalSurface
from ...engine.optics.overrides.editor import get_property_names
from ...engine.optics.overrides.values import SURFACE_CHOICES, Owner, Rows
from ...engine.optics.property_checks import FILM_NAMES
from ...engine.optics.surface_layout import get_surface_layout
from ..app.simulation_settings import parse_path
from ..app.state import AppState
from ..app.ui_state import OPTICS_PANEL, SCAN_PANEL
from ..display.progressive import Display
from ..widgets.basic import DEFAULT_OPEN, draw_combo, draw_hint, draw_text, draw_tooltip
from ..widgets.fields import FieldEditor
from .base import Panel

VALUE_HINT = (
    "A number with a unit (20 m), a factor (x0.5), a table (400nm:0.9;500nm:0.95), a CSV file, or "
    "none. Numbers are shown in mm, ns and MeV. A right click scans the property"
)
VALUE_WIDTH = 8.0  # em
MAX_OVERRIDE_LENGTH = 100


def _format_rows(rows: Rows) -> str:
    values = [row[-1] for row in rows]
    low, high = min(values), max(values)
    return f"{low:.9g}" if low == high else f"{low:.4g} to {high:.4g}"


class OpticsPanel(Panel):
    title = OPTICS_PANEL

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._overrides = app.overrides
        self._owner_key = ""  # "material:NAME" or "surface:NAME"
        self._selected_id: int | None = None
        self._new_property = ""
        self._texts = {"override": "", "output": "properties.json"}
        self._values: dict[str, str] = {}  # as displayed, by the key of an override
        self._text_fields = FieldEditor(self._texts.__getitem__, self._texts.__setitem__)
        self._value_fields = FieldEditor(
            self._values.__getitem__, lambda key, text: self._overrides.add_edits({key: text})
        )

    def draw(self) -> None:
        owners = self._list_owners()
        self._follow_selection()
        if self._owner_key not in owners:
            self._owner_key = max(owners, key=lambda key: len(owners[key].properties))
        if key := draw_combo("##owner", self._owner_key, owners, 18):
            self._owner_key = key
            self._new_property = ""
        draw_tooltip("The material or surface to edit. Selecting a volume chooses its material")
        self._draw_properties(owners[self._owner_key])
        if imgui.collapsing_header("Overrides", DEFAULT_OPEN):
            self._draw_overrides()

    def _list_owners(self) -> dict[str, Owner]:
        geometry = self.document.geometry
        description = geometry.model.description
        materials = [description.materials[i] for i in get_surface_layout(geometry).used_materials]
        owners: dict[str, Owner] = {f"material:{item.name}": item for item in materials}
        return owners | {f"surface:{item.name}": item for item in description.surfaces}

    def _follow_selection(self) -> None:
        selection = self.viewport.selection
        if selection and selection.id != self._selected_id:
            description = self.document.geometry.model.description
            material = description.materials[description.volumes[selection.volume].material]
            self._owner_key = f"material:{material.name}"
            self._new_property = ""
        self._selected_id = selection.id if selection else None

    def _draw_properties(self, owner: Owner) -> None:
        kind = self._owner_key.partition(":")[0]
        prefix = f"{kind}:{escape_glob(owner.name)}."
        values = {name: _format_rows(rows) for name, rows in owner.properties.items()}
        if isinstance(owner, OpticalSurface):
            for field, choices in SURFACE_CHOICES.items():
                if choice := draw_combo(field, getattr(owner, field), choices, 13):
                    self._overrides.add_edits({prefix + field: choice})
            values = {"value": f"{owner.value:.9g}"} | values
        if self._new_property:
            values.setdefault(self._new_property, "")
        for name, text in values.items():
            key = prefix + name
            self._values[key] = text
            self._value_fields.edit_text(f"{name}##{key}", key, VALUE_HINT, VALUE_WIDTH)
            if imgui.is_item_clicked(imgui.MouseButton_.right):
                self._prepare_scan(key, text)
        names = get_property_names(kind) - FILM_NAMES - values.keys() - SURFACE_CHOICES.keys()
        if new_name := draw_combo("##add", "Add a property", sorted(names), 13):
            self._new_property = new_name

    def _prepare_scan(self, key: str, text: str) -> None:
        values = "x0.5:x1:6" if key.rpartition(".")[2].isupper() and text else "0:1:6"
        self.app.scans.update_settings(first_parameter=f"{key}={values}")
        self.app.ui.request_panel(SCAN_PANEL)

    def _draw_overrides(self) -> None:
        self._text_fields.edit_text(
            "Set",
            "override",
            "NAME.PROPERTY=VALUE, a GDML constant as NAME=VALUE, sensors=GLOB, or the path of a "
            "properties file. You can also drop that file on the window",
            16,
        )
        if text := self._texts["override"].strip():
            self._texts["override"] = ""
            self._overrides.add_edits(text)
        edits = {str(edit): edit for edit in self._overrides.edits}
        overrides = self.document.geometry.overrides
        for index, text in enumerate(overrides):
            imgui.begin_disabled(text not in edits)
            if imgui.small_button(f"Undo##{index}"):
                self._overrides.remove_edit(edits[text])
            imgui.end_disabled()
            imgui.same_line()
            draw_text(text.removeprefix("material:").removeprefix("surface:")[:MAX_OVERRIDE_LENGTH])
            draw_tooltip(text[: 10 * MAX_OVERRIDE_LENGTH])
        if not overrides:
            draw_hint("An edit simulates the event again. The geometry's files are not changed.")
            return
        if imgui.button("Undo all"):
            self._overrides.clear_edits()
        imgui.same_line()
        if imgui.button("Save##overrides"):
            self._overrides.save(parse_path(self._texts["output"], "the properties file"))
        imgui.same_line()
        self._text_fields.edit_text("##properties", "output", "The properties file to write", 8)
