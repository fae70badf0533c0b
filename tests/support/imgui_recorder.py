"""Records the labels and positions of the widgets that imgui draws."""

import functools

LABELLED_WIDGETS = """begin begin_menu menu_item_simple button small_button checkbox radio_button
    selectable combo begin_combo collapsing_header tree_node tree_node_ex input_text
    input_text_with_hint input_text_multiline input_double input_int2 slider_float drag_float
    color_edit3 image_button table_header""".split()
TEXT_WIDGETS = ("text_unformatted", "text_disabled", "separator_text")


class ImguiRecorder:
    def __init__(self, patch):
        from imgui_bundle import imgui

        self.widgets, self.texts = [], []  # of the last complete frame
        widgets, texts = [], []

        def wrap_function(owner, name, on_call):
            original = getattr(owner, name)

            @functools.wraps(original)
            def wrapper(*arguments, **options):
                result = original(*arguments, **options)
                on_call(*arguments)
                return result

            patch.setattr(owner, name, wrapper)

        def record_widget(label, *_):
            left, top = imgui.get_item_rect_min()
            right, bottom = imgui.get_item_rect_max()
            inset = min((right - left) / 2, 1.2 * imgui.get_font_size())
            widgets.append((label, (left + inset, (top + bottom) / 2)))

        def record_painted_text(_draw_list, position, _colour, text):
            texts.append(text)
            widgets.append((text, (position[0] + 5, position[1] + imgui.get_font_size() / 2)))

        def end_frame():
            self.widgets, self.texts = widgets.copy(), texts.copy()
            widgets.clear()
            texts.clear()

        for name in LABELLED_WIDGETS:
            wrap_function(imgui, name, record_widget)
        for name in TEXT_WIDGETS:
            wrap_function(imgui, name, texts.append)
        wrap_function(imgui.ImDrawList, "add_text", record_painted_text)
        wrap_function(imgui, "render", end_frame)

    def has_text(self, text):
        return any(text in drawn_text for drawn_text in self.texts)

    def has_widget(self, label):
        return any(label in (name, *name.split("##")) for name, _ in self.widgets)

    def find_widget(self, label, index=0):
        """Return the position of a widget, by its label, its ##id or the text painted on it."""
        positions = [
            position for name, position in self.widgets if label in (name, *name.split("##"))
        ]
        assert positions, f"no {label!r} among {[name for name, _ in self.widgets]}"
        return positions[index]
