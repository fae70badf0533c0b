"""Draws the light source in the viewport, with handles that move it."""

from collections.abc import Callable

import numpy as np
from imgui_bundle import imgui

from ...engine import View
from ...engine.core.arrays import Array, Vector, to_vector
from ...engine.rendering.camera import get_view_height, normalize_vector
from ..app.navigation import project_onto_plane
from ..app.simulation_controller import SimulationController
from .viewport_overlay import TEXT_COLOUR, ViewportOverlay

SOURCE_COLOUR = imgui.IM_COL32(255, 130, 220, 255)
DIRECTION_LENGTH = 0.12  # as a fraction of the view's height


def _draw_handle(
    view: View,
    overlay: ViewportOverlay,
    point: Array,
    on_move: Callable[[Vector], None],
    colour: int = SOURCE_COLOUR,
) -> None:
    """Add a handle that moves parallel to the image plane, and passes its position to `on_move`."""
    forward = overlay.camera.forward
    overlay.add_handle(
        point,
        lambda pixel: on_move(to_vector(project_onto_plane(view, point, forward, pixel))),
        colour,
    )


def draw_track_handles(
    view: View, overlay: ViewportOverlay, simulation: SimulationController
) -> None:
    track = simulation.settings.track
    start, end = np.array(track.start), np.array(track.end)
    half_length = (end - start) / 2

    def move_track(centre: Vector) -> None:
        simulation.update_track(
            start=to_vector(centre - half_length), end=to_vector(centre + half_length)
        )

    overlay.draw_line((start, end), SOURCE_COLOUR)
    _draw_handle(view, overlay, start, lambda point: simulation.update_track(start=point))
    _draw_handle(view, overlay, end, lambda point: simulation.update_track(end=point), TEXT_COLOUR)
    _draw_handle(view, overlay, start + half_length, move_track)


def draw_gun_handles(
    view: View, overlay: ViewportOverlay, simulation: SimulationController
) -> None:
    """Draw the position and direction handles of a particle gun or a torch."""
    settings = simulation.settings
    position = np.array(settings.position)
    _draw_handle(view, overlay, position, lambda point: simulation.update_settings(position=point))

    def aim_at(target: Vector) -> None:
        simulation.update_settings(direction=to_vector(normalize_vector(target - position)))

    has_direction = settings.source == "Geant4" or "direction" in settings.torch_fields
    if has_direction and any(settings.direction):
        tip = position + DIRECTION_LENGTH * get_view_height(view) * normalize_vector(
            np.array(settings.direction)
        )
        overlay.draw_line((position, tip), SOURCE_COLOUR)
        _draw_handle(view, overlay, tip, aim_at, TEXT_COLOUR)
