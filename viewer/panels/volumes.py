"""The Volumes panel: the volume tree and its search field."""

from dataclasses import dataclass, replace

from imgui_bundle import imgui

from ...engine.geometry.globs import strip_pointer_suffixes
from ...engine.geometry.tree import TreeNode
from ...engine.inspection import edits
from ...engine.inspection.tree import SearchResult, search
from ...engine.rendering.appearance import Styling
from ...engine.rendering.view import Style
from ..app.commands import Command, create_selection_commands
from ..app.names import get_material_name
from ..app.selection import VolumeActions
from ..app.state import AppState
from ..app.tasks import TaskSlot
from ..app.tree_rows import TreeRows
from ..display.progressive import Display
from ..widgets.appearance_editor import AppearanceEditor
from ..widgets.basic import (
    DEFAULT_OPEN,
    WARNING_COLOUR,
    draw_hint,
    draw_text,
    draw_tooltip,
    em,
    is_double_clicked,
    iterate_visible_rows,
    sanitize_text,
    use_text_colour,
)
from ..widgets.theme import parse_colour
from .base import Panel

VISIBLE_ICON = "\uf06e"
HIDDEN_ICON = "\uf070"
COLLAPSED_ICON = "\uf0da"
EXPANDED_ICON = "\uf0d7"
INDENT, EYE_WIDTH, ARROW_WIDTH = 0.55, 1.3, 0.8  # em
MAX_OMITTED_ROWS = 5  # visible without scrolling
INITIAL_RESULT_LIMIT = 1000  # search results


@dataclass(frozen=True)
class _Row:
    node: TreeNode
    depth: int
    label: str
    material: str
    is_drawn: bool
    is_visible: bool  # the volume or any descendant is drawn
    colour: int


class VolumesPanel(Panel):
    title = "Volumes"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._tree = TreeRows(self.document.geometry)
        self._appearance_editor = AppearanceEditor(app.document, app.viewport)
        self._search_slot = TaskSlot(app.tasks, "Searching")
        self._search_text = ""
        self._result_limit = INITIAL_RESULT_LIMIT
        self._last_query = "", INITIAL_RESULT_LIMIT  # the text and limit of the latest search
        self._search_result = SearchResult([], 0)
        self._should_focus_search = False
        self._should_go_to_first_result = False
        self._revealed_path: str | None = None  # the selection that the tree last scrolled to
        self._row_cache: dict[int, _Row] = {}
        self._row_cache_key = Styling.from_view(self.viewport.view), False

    def get_commands(self) -> list[Command]:
        find = Command("Volume", "Find...", "ctrl+f", self._begin_search)
        return [find, *create_selection_commands(self.app)]

    def _begin_search(self) -> None:
        self._should_focus_search = True
        self.request_focus()

    def on_geometry_changed(self, *, is_reload: bool) -> None:
        previous_tree = self._tree
        self._tree = TreeRows(self.document.geometry)
        self._row_cache = {}
        self._last_query = "", INITIAL_RESULT_LIMIT
        self._search_result = SearchResult([], 0)
        self._revealed_path = None
        if is_reload:
            self._tree.expand_paths(node.path for node in previous_tree.expanded_nodes.values())
        else:
            self._search_text = ""
        self._tree.reveal(0)

    def _draw_search(self) -> None:
        if self._should_focus_search and not imgui.is_window_appearing():
            imgui.set_keyboard_focus_here()
            self._should_focus_search = False
        imgui.set_next_item_width(-em(2) if self._search_text else -1)
        hint = "Find a name, material or path"
        flags = imgui.InputTextFlags_.auto_select_all
        is_changed, self._search_text = imgui.input_text_with_hint(
            "##find", hint, self._search_text, flags
        )
        self._should_go_to_first_result |= imgui.is_item_deactivated() and imgui.is_key_pressed(
            imgui.Key.enter
        )
        if self._search_text:
            imgui.same_line()
            if imgui.button("\uf00d##clear"):
                self._search_text = ""
                self._revealed_path = None
        if is_changed:
            self._result_limit = INITIAL_RESULT_LIMIT
        if self._search_slot.is_active:
            return
        query = self._search_text.strip(), self._result_limit
        if query != self._last_query:
            self._last_query = query
            geometry = self.document.geometry
            self._search_slot.start(lambda _: search(geometry, *query), self._set_search_result)
        elif self._should_go_to_first_result:
            self._should_go_to_first_result = False
            if self._search_result.nodes:
                self._go_to_node(self._search_result.nodes[0])

    def _set_search_result(self, search_result: SearchResult) -> None:
        self._search_result = search_result
        self._row_cache = {}

    def _select_node(self, node: TreeNode) -> None:
        self.viewport.update_view(selected=node.path)
        self._revealed_path = node.path if not self._last_query[0] else None

    def _go_to_node(self, node: TreeNode) -> None:
        self._select_node(node)
        placed = self.document.geometry.placed(node.id)
        VolumeActions(self.document, self.viewport).go_to_volume(placed)

    def _toggle_visibility(self, row: _Row) -> None:
        glob = edits.subtree_glob(row.node.path)
        if row.is_visible:
            self.viewport.set_view(edits.hide_volumes(self.viewport.view, glob))
            return
        # Remove this icon's own override first, so that envelopes in the subtree stay hidden.
        styles = (
            replace(style, visible=None) if style.glob == glob else style
            for style in self.viewport.view.styles
        )
        view = self.viewport.view.but(styles=[style for style in styles if style != Style(glob)])
        appearance = self.document.renderer.get_appearance(view, row.node.id)
        self.viewport.set_view(
            view
            if appearance.drawn or appearance.has_drawn_descendants
            else edits.show_volumes(view, glob)
        )

    def _get_row(self, index: int, *, is_searching: bool) -> _Row:
        if index not in self._row_cache:
            node, depth = (
                (self._search_result.nodes[index], 0) if is_searching else self._tree.get_row(index)
            )
            appearance = self.document.renderer.get_appearance(self.viewport.view, node.id)
            material = get_material_name(self.document.geometry, node.volume)
            self._row_cache[index] = _Row(
                node,
                depth,
                sanitize_text(strip_pointer_suffixes(node.label)),
                sanitize_text(strip_pointer_suffixes(material)),
                appearance.drawn,
                appearance.drawn or appearance.has_drawn_descendants,
                imgui.color_convert_float4_to_u32(parse_colour(appearance.colour)),
            )
        return self._row_cache[index]

    def _draw_row(self, row: _Row, *, is_searching: bool) -> None:
        """Draw one selectable and paint its contents, so that 30 rows take well under 1 ms."""
        node = row.node
        font_size = em()
        left, top = imgui.get_cursor_screen_pos()
        is_clicked, _ = imgui.selectable(f"##{node.id}", node.path == self.viewport.view.selected)
        normal_colour = imgui.get_color_u32(imgui.Col_.text)
        dim_colour = imgui.get_color_u32(imgui.Col_.text_disabled)
        draw_list = imgui.get_window_draw_list()
        draw_list.add_text((left, top), dim_colour, VISIBLE_ICON if row.is_visible else HIDDEN_ICON)
        arrow_x = left + font_size * (EYE_WIDTH + INDENT * row.depth)
        if node.children and not is_searching:
            arrow = EXPANDED_ICON if node.id in self._tree.expanded_nodes else COLLAPSED_ICON
            draw_list.add_text((arrow_x, top), normal_colour, arrow)
        swatch_x = arrow_x if is_searching else arrow_x + font_size * ARROW_WIDTH
        add_swatch = draw_list.add_rect_filled if row.is_drawn else draw_list.add_rect
        add_swatch(
            (swatch_x, top + 0.2 * font_size),
            (swatch_x + 0.6 * font_size, top + 0.8 * font_size),
            row.colour,
        )
        label_colour = normal_colour if row.is_visible else dim_colour
        draw_list.add_text((swatch_x + font_size, top), label_colour, row.label)
        material_x = swatch_x + 1.6 * font_size + imgui.calc_text_size(row.label).x
        draw_list.add_text((material_x, top), dim_colour, row.material)
        if is_clicked or imgui.is_item_hovered():
            eye_end_x = left + font_size * EYE_WIDTH
            self._handle_row_input(row, eye_end_x, swatch_x, is_clicked=is_clicked)

    def _handle_row_input(
        self, row: _Row, eye_end_x: float, arrow_end_x: float, *, is_clicked: bool
    ) -> None:
        node = row.node
        mouse_x = imgui.get_mouse_pos().x
        if mouse_x < eye_end_x:
            if is_clicked:
                self._toggle_visibility(row)
        elif mouse_x < arrow_end_x and node.children:
            if is_clicked:
                self._tree.toggle(node)
                self._row_cache = {}
        elif is_double_clicked():
            self._go_to_node(node)
        elif is_clicked:
            self._select_node(node)
        elif imgui.is_mouse_clicked(1):
            self._select_node(node)
            imgui.open_popup("volume")
        else:
            draw_tooltip(f"{node.path}\n{row.material}; daughters: {node.children:,}")

    def _draw_omitted_volumes(self) -> None:
        if not (omitted := self.document.omitted_volumes):
            return
        with use_text_colour(WARNING_COLOUR):
            title = f"Omitted volumes: {len(omitted):,}###omitted"
            is_open = imgui.collapsing_header(title, DEFAULT_OPEN)
        if is_open:
            height = min(len(omitted), MAX_OMITTED_ROWS) * imgui.get_text_line_height_with_spacing()
            imgui.begin_child("omitted volumes", (0, height))
            for index in iterate_visible_rows(len(omitted)):
                draw_text(f"{omitted[index].name}: {omitted[index].reason}")
                draw_tooltip(omitted[index].reason)
            imgui.end_child()

    def draw(self) -> None:
        self._draw_omitted_volumes()
        self._draw_search()
        is_searching = bool(self._search_text.strip())
        search_result = self._search_result
        selection = self.viewport.selection
        row_cache_key = Styling.from_view(self.viewport.view), is_searching
        if row_cache_key != self._row_cache_key:
            self._row_cache_key = row_cache_key
            self._row_cache = {}
        if is_searching:
            prefix = (
                f"The first {len(search_result.nodes):,} of "
                if search_result.total > len(search_result.nodes)
                else ""
            )
            draw_hint(f"{prefix}{search_result.total:,} found. Double-click to go to one")
        imgui.begin_child("results" if is_searching else "tree")
        if selection and not is_searching and self._revealed_path != selection.path:
            self._revealed_path = selection.path
            self._row_cache = {}
            row_y = self._tree.reveal(selection.id) * imgui.get_text_line_height_with_spacing()
            imgui.set_scroll_y(max(row_y - imgui.get_window_height() / 2, 0))
        row_count = len(search_result.nodes) if is_searching else self._tree.row_count
        for index in iterate_visible_rows(row_count):
            if is_searching or index < self._tree.row_count:
                self._draw_row(
                    self._get_row(index, is_searching=is_searching), is_searching=is_searching
                )
            else:  # a row above has just been collapsed
                imgui.new_line()
        if is_searching and search_result.total > row_count and imgui.button("Show more"):
            self._result_limit *= 4
        if imgui.begin_popup("volume"):
            if selection := self.viewport.selection:
                self._appearance_editor.draw(selection)
            imgui.end_popup()
        imgui.end_child()
