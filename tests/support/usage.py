"""Measures this process's host, GPU and OpenGL memory, threads and open files."""

import ctypes
import gc
import sys
from contextlib import suppress

import psutil

MB = 1e6
NAME_SEARCH_MARGIN = 1024  # a driver may return the lowest free name while higher ones are in use
TEXEL_CHANNELS = ("RED", "GREEN", "BLUE", "ALPHA")
MALLINFO_FIELDS = (
    "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost".split()
)


class _Mallinfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in MALLINFO_FIELDS]


def measure_heap_usage():
    """Return the MB that malloc has allocated, and the MB that it keeps free for reuse."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = _Mallinfo
    heap = mallinfo()
    return {"heap_mb": (heap.uordblks + heap.hblkhd) / MB, "free_heap_mb": heap.fordblks / MB}


def _list_object_names(create, delete, exists):
    newest_name = int(create())
    delete(newest_name)
    return [name for name in range(1, newest_name + NAME_SEARCH_MARGIN) if exists(name)]


def _get_buffer_bytes(GL, name):
    GL.glBindBuffer(GL.GL_COPY_READ_BUFFER, name)
    return int(GL.glGetBufferParameteriv(GL.GL_COPY_READ_BUFFER, GL.GL_BUFFER_SIZE))


def _get_texture_bytes(GL, name):
    def get_parameter(parameter_name):
        return int(GL.glGetTexLevelParameteriv(GL.GL_TEXTURE_2D, 0, getattr(GL, parameter_name)))

    with suppress(GL.GLError):  # a buffer's texture has no storage
        GL.glBindTexture(GL.GL_TEXTURE_2D, name)
        bits = sum(get_parameter(f"GL_TEXTURE_{channel}_SIZE") for channel in TEXEL_CHANNELS)
        return get_parameter("GL_TEXTURE_WIDTH") * get_parameter("GL_TEXTURE_HEIGHT") * bits // 8
    return 0


def measure_opengl_usage():
    """Query the current context, so that objects created by any code are counted."""
    from rayloupe.viewer.gl import GL

    def list_names(kind):
        create = getattr(GL, f"glGen{kind}s")
        delete = getattr(GL, f"glDelete{kind}s")
        return _list_object_names(
            lambda: create(1), lambda name: delete(1, [name]), getattr(GL, f"glIs{kind}")
        )

    names = {kind: list_names(kind) for kind in ("Buffer", "Texture", "Framebuffer", "VertexArray")}
    names["Program"] = _list_object_names(GL.glCreateProgram, GL.glDeleteProgram, GL.glIsProgram)
    size = sum(_get_buffer_bytes(GL, name) for name in names["Buffer"])
    size += sum(_get_texture_bytes(GL, name) for name in names["Texture"])
    return {"gl_objects": sum(map(len, names.values())), "gl_mb": size / MB}


def measure_gpu_usage():
    """Return the MB in CuPy arrays, and on the whole GPU, including other programs."""
    if "rayloupe.engine.backends.cuda" not in sys.modules:
        return {}
    import cupy

    free, total = cupy.cuda.Device().mem_info
    arrays = cupy.get_default_memory_pool().used_bytes()
    return {"gpu_arrays_mb": arrays / MB, "gpu_mb": (total - free) / MB}


def measure_resource_usage():
    gc.collect()
    process = psutil.Process()
    return {
        "host_mb": process.memory_info().rss / MB,
        **measure_heap_usage(),
        "python_objects": len(gc.get_objects()),
        "threads": process.num_threads(),
        "files": process.num_fds(),
        **measure_opengl_usage(),
        **measure_gpu_usage(),
    }
