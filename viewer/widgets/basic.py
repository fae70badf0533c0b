"""Basic widgets. They draw text literally, so imgui reads no name as an id or a format string."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from imgui_bundle import imgui

from ...engine.core.arrays import Vector, to_vector
from ...engine.rendering.view import AXES

T = TypeVar("T")

DEFAULT_OPEN = imgui.TreeNodeFlags_.default_open
ROW_FLAGS = (
    imgui.SelectableFlags_.span_all_columns
    | imgui.SelectableFlags_.allow_overlap
    | imgui.SelectableFlags_.no_auto_close_popups
)
WARNING_COLOUR = (1.0, 0.72, 0.35, 1.0)


def em(count: float = 1.0) -> float:
    """Return `count` times the font size, in imgui's units."""
    return count * imgui.get_font_size()


def sanitize_text(text: str) -> str:
    """Replace the undecodable bytes that a file name may contain, which imgui rejects."""
    return text.encode(errors="replace").decode()


def draw_text(text: str) -> None:
    imgui.text_unformatted(sanitize_text(text))


def draw_wrapped_text(text: str) -> None:
    imgui.push_text_wrap_pos(0.0)
    draw_text(text)
    imgui.pop_text_wrap_pos()


@contextmanager
def use_text_colour(colour: imgui.ImVec4Like) -> Iterator[None]:
    imgui.push_style_color(imgui.Col_.text, colour)
    yield
    imgui.pop_style_color()


def get_disabled_colour() -> imgui.ImVec4:
    return imgui.get_style_color_vec4(imgui.Col_.text_disabled)


def draw_hint(text: str) -> None:
    with use_text_colour(get_disabled_colour()):
        draw_wrapped_text(text)


def draw_tooltip(text: str) -> None:
    """Attach a tooltip to the last widget."""
    if imgui.begin_item_tooltip():
        imgui.push_text_wrap_pos(em(36))
        draw_text(text)
        imgui.pop_text_wrap_pos()
        imgui.end_tooltip()


def draw_row(row_id: str | int, text: str, selected: bool = False, detail: str = "") -> bool:
    """Draw `text` and a dimmed `detail` across all table columns. Return whether it was clicked."""
    position = imgui.get_cursor_screen_pos()
    is_clicked, _ = imgui.selectable(f"##{row_id}", selected, ROW_FLAGS)
    text = sanitize_text(text)
    draw_list = imgui.get_window_draw_list()
    draw_list.add_text(position, imgui.get_color_u32(imgui.Col_.text), text)
    if detail:
        detail_position = position.x + imgui.calc_text_size(text).x + em(0.6), position.y
        dim_colour = imgui.get_color_u32(imgui.Col_.text_disabled)
        draw_list.add_text(detail_position, dim_colour, sanitize_text(detail))
    return is_clicked


def is_double_clicked() -> bool:
    return imgui.is_item_hovered() and imgui.is_mouse_double_clicked(0)


def draw_toggle(label: str, is_on: bool) -> bool:
    """Draw a button that is highlighted while `is_on`, and return whether it was pressed."""
    colour_id = imgui.Col_.button_active if is_on else imgui.Col_.button
    imgui.push_style_color(imgui.Col_.button, imgui.get_style_color_vec4(colour_id))
    is_pressed = imgui.button(label)
    imgui.pop_style_color()
    return is_pressed


def draw_buttons(choices: Mapping[str, T]) -> T | None:
    """Draw a line of buttons labelled with the keys, and return the value of the one pressed."""
    selected = None
    for index, (label, value) in enumerate(choices.items()):
        if index:
            imgui.same_line()
        if imgui.button(label):
            selected = value
    return selected


def draw_axis_buttons(verb: str) -> int | None:
    """Draw a button for each world axis, and return the index of the one pressed."""
    return draw_buttons({f"{verb} {name}": axis for axis, name in enumerate(AXES)})


def draw_combo(label: str, value: str, choices: Iterable[str], width: float = 9.0) -> str | None:
    """Return the choice that was selected in this frame, if any. `width` is in em."""
    selected = None
    imgui.set_next_item_width(em(width))
    if imgui.begin_combo(label, value):
        for choice in choices:
            if imgui.selectable(choice, choice == value)[0]:
                selected = choice
        imgui.end_combo()
    return selected


def input_number(label: str, value: float, step: float = 0.0, width: float = 11.0) -> float | None:
    """Return the new value once it is stepped or committed, and never a partly typed one."""
    imgui.set_next_item_width(em(width))
    number_format = "%.9g" if abs(value) < 1e6 else "%.16g"  # keeps picoseconds at 1,000 s
    is_changed, new_value = imgui.input_double(label, value, step, 10 * step, number_format)
    return new_value if is_changed else None


def input_vector(label: str, values: Vector) -> Vector | None:
    """Return the new vector if a component was committed in this frame."""
    components = []
    for axis, value in zip("xyz", values, strict=True):
        components.append(input_number(f"##{label} {axis}", value, width=4.3))
        imgui.same_line(0, em(0.2))
    draw_text(label)
    if components == [None] * 3:
        return None
    return to_vector(
        old if new is None else new for old, new in zip(values, components, strict=True)
    )


def draw_property(name: str, value: str) -> None:
    """Draw a name and its value. A click copies the value to the clipboard."""
    start = imgui.get_cursor_pos_x()
    with use_text_colour(get_disabled_colour()):
        draw_text(name)
    imgui.same_line()
    imgui.set_cursor_pos_x(max(imgui.get_cursor_pos_x(), start + em(6)))
    draw_wrapped_text(value)
    if imgui.is_item_clicked():
        imgui.set_clipboard_text(sanitize_text(value))
    draw_tooltip("Click to copy")


def iterate_visible_rows(count: int) -> Iterator[int]:
    """Yield the indices of the visible rows, out of `count` rows of equal height."""
    clipper = imgui.ListClipper()
    clipper.begin(count)
    try:
        while clipper.step():
            yield from range(clipper.display_start, clipper.display_end)
    finally:
        clipper.end()
