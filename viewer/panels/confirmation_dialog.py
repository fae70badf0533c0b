"""The dialog that asks before unsaved results are discarded."""

from imgui_bundle import imgui

from ..app.ui_state import CONFIRMATION_DIALOG
from ..widgets.basic import draw_text
from .base import Panel


class ConfirmationDialog(Panel):
    """No key accepts it, so that a repeated key press cannot discard anything."""

    title = CONFIRMATION_DIALOG

    def draw(self) -> None:
        ui = self.app.ui
        if not (confirmation := ui.confirmation):
            return
        draw_text(confirmation.message)
        if imgui.button("Cancel##confirmation"):
            ui.close_dialog()
        imgui.same_line()
        if imgui.button(confirmation.accept_label):
            ui.accept_confirmation()
