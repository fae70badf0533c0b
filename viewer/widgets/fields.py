"""Widgets that each edit one named field of a settings object."""

from collections.abc import Callable, Iterable
from decimal import Decimal, InvalidOperation
from typing import Any

from imgui_bundle import imgui

from ...engine import InputError
from . import basic
from .basic import draw_tooltip, em, sanitize_text

FIELD_WIDTH = 9.0  # em
MAX_COUNT = 2**64


def _parse_count(label: str, text: str) -> int:
    try:
        value = Decimal(text.replace(",", "").strip())
        if 0 <= value <= MAX_COUNT and value == int(value):
            return int(value)
    except InvalidOperation:
        pass
    raise InputError(f"{label} must be an integer from 0 to 2^64, got '{text}'")


class FieldEditor:
    def __init__(
        self, get_field: Callable[[str], Any], set_field: Callable[[str, Any], None]
    ) -> None:
        self._get_field = get_field
        self._set_field = set_field
        self._pending_texts: dict[str, str] = {}  # uncommitted input, by label

    def _set_if_changed(self, field: str, value: Any) -> None:
        if value is not None and value != self._get_field(field):
            self._set_field(field, value)

    def _input_text(
        self, label: str, current_text: str, tooltip: str, width: float = FIELD_WIDTH
    ) -> str | None:
        """Draw a text field, and return its new text once it is committed."""
        imgui.set_next_item_width(em(width))
        is_changed, text = imgui.input_text(
            label, self._pending_texts.get(label, sanitize_text(current_text))
        )
        if is_changed:
            self._pending_texts[label] = text
        committed_text = None if imgui.is_item_active() else self._pending_texts.pop(label, None)
        draw_tooltip(tooltip)
        return committed_text

    def edit_text(self, label: str, field: str, tooltip: str, width: float = FIELD_WIDTH) -> None:
        self._set_if_changed(field, self._input_text(label, self._get_field(field), tooltip, width))

    def edit_globs(self, label: str, field: str, tooltip: str) -> None:
        tooltip += ": globs separated by ;"
        if (
            text := self._input_text(label, "; ".join(self._get_field(field)), tooltip)
        ) is not None:
            self._set_if_changed(field, tuple(filter(None, map(str.strip, text.split(";")))))

    def edit_count(self, label: str, field: str, tooltip: str) -> None:
        if (text := self._input_text(label, f"{self._get_field(field):,}", tooltip)) is not None:
            self._set_if_changed(field, _parse_count(label, text))

    def edit_optional_count(self, label: str, field: str, tooltip: str) -> None:
        """Edit a count that is None while its field is empty."""
        current_text = "" if self._get_field(field) is None else f"{self._get_field(field):,}"
        if (text := self._input_text(label, current_text, tooltip)) is not None:
            self._set_field(field, _parse_count(label, text) if text.strip() else None)

    def edit_number(self, label: str, field: str) -> None:
        self._set_if_changed(
            field, basic.input_number(label, self._get_field(field), width=FIELD_WIDTH)
        )

    def edit_numbers(self, field: str, *labels: str) -> None:
        """Edit a tuple, with one of `labels` for each element."""
        values = []
        for label, value in zip(labels, self._get_field(field), strict=True):
            new_value = basic.input_number(label, value, width=FIELD_WIDTH)
            values.append(value if new_value is None else new_value)
        self._set_if_changed(field, tuple(values))

    def edit_vector(self, label: str, field: str) -> None:
        self._set_if_changed(field, basic.input_vector(label, self._get_field(field)))

    def edit_corners(self, field: str) -> None:
        low, high = self._get_field(field)
        new_low = basic.input_vector("Low, mm", low)
        new_high = basic.input_vector("High, mm", high)
        self._set_if_changed(field, (new_low or low, new_high or high))

    def edit_flag(self, label: str, field: str) -> None:
        self._set_if_changed(field, imgui.checkbox(label, self._get_field(field))[1])

    def edit_choice(self, field: str, choices: Iterable[str], choices_per_line: int = 3) -> None:
        for index, choice in enumerate(choices):
            if index % choices_per_line:
                imgui.same_line()
            if imgui.radio_button(
                f"{choice.capitalize()}##{field}", self._get_field(field) == choice
            ):
                self._set_if_changed(field, choice)

    def edit_combo(
        self, label: str, field: str, choices: Iterable[str], width: float = FIELD_WIDTH
    ) -> None:
        self._set_if_changed(field, basic.draw_combo(label, self._get_field(field), choices, width))
