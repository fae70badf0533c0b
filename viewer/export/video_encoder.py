"""Encodes frames as a video with ffmpeg."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from ...engine import InputError, MissingRequirementError, RayloupeError
from ...engine.core.optional_imports import require_extra
from ...engine.core.user_warnings import warn_user
from ...engine.storage.files import write_atomically

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv")
MAX_FPS = 240
# H.264 in the only pixel format that every player supports, with its colour space declared.
OUTPUT_OPTIONS = (
    "-c:v libx264 -crf 18 -vf scale=out_color_matrix=bt709 -pix_fmt yuv420p -colorspace bt709"
    " -color_primaries bt709 -color_trc bt709 -movflags +faststart"
)


def _find_ffmpeg() -> str:
    with require_extra("video", "a video needs imageio-ffmpeg"):
        import imageio_ffmpeg
    try:
        return str(imageio_ffmpeg.get_ffmpeg_exe())
    except RuntimeError as error:
        raise MissingRequirementError(f"a video needs ffmpeg: {error}") from error


@contextmanager
def open_video_writer(
    path: Path, size: tuple[int, int], fps: int
) -> Iterator[Callable[[bytes], object]]:
    """Yield a function that writes one RGBA frame. imageio-ffmpeg's writer ignores failures."""
    input_options = f"-v error -f rawvideo -pix_fmt rgba -s {size[0]}x{size[1]} -r {fps} -i -"
    with write_atomically(path) as temporary_path, tempfile.TemporaryFile() as log:
        command = [
            _find_ffmpeg(),
            *input_options.split(),
            *OUTPUT_OPTIONS.split(),
            "-y",
            f"file:{temporary_path}",
        ]
        with (
            suppress(BrokenPipeError),  # ffmpeg's exit status and log report the cause
            subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as ffmpeg,
        ):
            assert ffmpeg.stdin
            yield ffmpeg.stdin.write
        if ffmpeg.wait():
            log.seek(0)
            reason = log.readline().decode(errors="replace").strip()
            raise RayloupeError(f"{path}: ffmpeg failed: {reason or ffmpeg.returncode}")


def validate_video_path(output: str | PathLike[str], fps: int) -> Path:
    output = Path(output).expanduser()
    if output.suffix.lower() not in VIDEO_SUFFIXES:
        raise InputError(f"{output}: a video file must end in one of {', '.join(VIDEO_SUFFIXES)}")
    if not 1 <= fps <= MAX_FPS:
        raise InputError(f"fps must be from 1 to {MAX_FPS}, got {fps}")
    _find_ffmpeg()
    return output


def round_size_to_even(requested_size: tuple[int, int]) -> tuple[int, int]:
    size = (requested_size[0] + requested_size[0] % 2, requested_size[1] + requested_size[1] % 2)
    if size != requested_size:
        message = f"a video's width and height must be even, so the size is {size[0]}x{size[1]}"
        warn_user(message)
    return size
