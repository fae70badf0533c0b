"""An orthographic view down the z axis at 1 mm per pixel, and a grid box that fits inside it."""

import numpy as np

from rayloupe.engine import Grid, View

TOP_VIEW = View(eye=(0, 0, 500), look=(0, 0, 0), up=(0, 1, 0), ortho=100, size=(100, 100))
# The world coordinates of each pixel's centre.
X, Y = np.meshgrid(np.arange(100) - 49.5, 49.5 - np.arange(100))

GRID_LOW, GRID_HIGH = (-40, -30, -20), (40, 30, 20)


def create_uniform_grid(value=1.0):
    return Grid(np.full((5, 4, 3), value), GRID_LOW, GRID_HIGH)
