"""Creates an OpenGL context without a display, through EGL."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

from ...engine import MissingRequirementError
from . import INSTALL_HINT, register_context

EGL_PLATFORM_DEVICE = 0x313F
MAX_DEVICES = 32


def _open_context() -> tuple[Any, Any, Any]:
    """Return (EGL module, display, context) for the first device that supports OpenGL 3.3.

    EGL lists GPUs before Mesa's software renderer.
    """
    from OpenGL import EGL
    from OpenGL.EGL.EXT.device_enumeration import eglQueryDevicesEXT
    from OpenGL.EGL.EXT.platform_base import eglGetPlatformDisplayEXT
    from OpenGL.error import Error

    devices = (EGL.EGLDeviceEXT * MAX_DEVICES)()
    device_count = EGL.EGLint()
    with suppress(Error):
        eglQueryDevicesEXT(MAX_DEVICES, devices, ctypes.byref(device_count))
    settings = {
        EGL.EGL_CONTEXT_MAJOR_VERSION: 3,
        EGL.EGL_CONTEXT_MINOR_VERSION: 3,
        EGL.EGL_CONTEXT_OPENGL_PROFILE_MASK: EGL.EGL_CONTEXT_OPENGL_CORE_PROFILE_BIT,
    }
    attribute_list = [*chain.from_iterable(settings.items()), EGL.EGL_NONE]
    for device in devices[: device_count.value]:
        with suppress(Error):
            display = eglGetPlatformDisplayEXT(EGL_PLATFORM_DEVICE, device, None)
            EGL.eglInitialize(display, None, None)
            EGL.eglBindAPI(EGL.EGL_OPENGL_API)
            attributes = (EGL.EGLint * len(attribute_list))(*attribute_list)
            context = EGL.eglCreateContext(display, EGL.EGLConfig(), EGL.EGL_NO_CONTEXT, attributes)
            if context and EGL.eglMakeCurrent(
                display, EGL.EGL_NO_SURFACE, EGL.EGL_NO_SURFACE, context
            ):
                return EGL, display, context
    raise MissingRequirementError(
        f"drawing without a display needs OpenGL 3.3 through EGL. {INSTALL_HINT}"
    )


@contextmanager
def open_headless_context() -> Iterator[None]:
    """Make a new EGL context current for the duration of the block."""
    try:
        egl, display, context = _open_context()
    except (ImportError, AttributeError) as error:
        raise MissingRequirementError(
            f"drawing without a display needs the EGL library. {INSTALL_HINT}"
        ) from error
    try:
        with register_context():
            yield
    finally:
        egl.eglMakeCurrent(display, egl.EGL_NO_SURFACE, egl.EGL_NO_SURFACE, egl.EGL_NO_CONTEXT)
        egl.eglDestroyContext(display, context)
