"""The interactive window, and images and videos of events. OpenGL is loaded only on first use.

The functions are imported on first use, so that the command line can handle Ctrl-C before the slow
imports start.
"""

from importlib import import_module

__all__ = ["animate", "doctor", "render", "serve_web", "tour", "view", "widget"]

TYPE_CHECKING = False  # as in `typing`, which is itself slow to import
if TYPE_CHECKING:
    from .desktop.launch import view
    from .diagnostics import doctor
    from .export.images import render
    from .export.videos import animate, tour
    from .remote.launch import serve_web
    from .remote.notebook import widget
else:
    _MODULES = {
        "animate": ".export.videos",
        "doctor": ".diagnostics",
        "render": ".export.images",
        "serve_web": ".remote.launch",
        "tour": ".export.videos",
        "view": ".desktop.launch",
        "widget": ".remote.notebook",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ..engine import render as render_geometry
        from ..engine.core.type_validation import validate_exported_functions

        for export, module in _MODULES.items():
            globals()[export] = getattr(import_module(module, __name__), export)
        validate_exported_functions(globals(), keyword_targets=[view, render, render_geometry])
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
