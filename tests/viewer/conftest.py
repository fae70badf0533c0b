from support.window_scene import open_driver, pixel_ratio, scene_path  # noqa: F401
from support.window_tank import tank_driver, tank_path  # noqa: F401
