"""Runs the application and its web server in a thread, so that a test can read its state."""

import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager, suppress

import pytest

from support.imgui_recorder import ImguiRecorder
from support.requirements import skip_or_fail

TIMEOUT_SECONDS = 180  # enough for the first kernel compilation


def require_modules(*names):
    for name in names:
        try:
            __import__(name)
        except ImportError:
            skip_or_fail(f"this test needs {name}: install the [test] extra")


def wait_until(condition, describe_state=str):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, describe_state()
        time.sleep(0.02)
    return result


class WebApp(ImguiRecorder):
    def __init__(self, patch, session, policy, port):
        super().__init__(patch)
        self.session = session
        self.policy = policy
        self.port = port
        self.url = f"{policy.scheme}://127.0.0.1:{port}/?token={policy.control_token}"
        self.watch_url = self.url.replace(policy.control_token, policy.watch_token)
        self.window = None

    @property
    def layout(self):
        return self.window.layout

    @property
    def is_settled(self):
        """Whether the frame loop is waiting for input."""
        return self.window.is_settled and not self.window.platform_window.needs_redraw

    @property
    def app(self):
        return self.layout.app

    @property
    def view(self):
        return self.app.viewport.view

    def call(self, function):
        """Return the result of `function`, called in the frame loop after all queued input."""
        future = Future()

        def run_function():
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)

        self.session.post(run_function)
        return future.result(TIMEOUT_SECONDS)

    def wait_until(self, condition):
        return wait_until(condition, lambda: self.app.notifications.error_text)


def _exit_frame_loop():
    raise SystemExit


@contextmanager
def run_web_app(geometry, view, *, public_url=None, **options):
    """Yield a WebApp. It needs the `egl` fixture, and fails on an internal error."""
    require_modules("aiohttp", "simplejpeg")
    from rayloupe.viewer.desktop import launch
    from rayloupe.viewer.remote import access, server
    from rayloupe.viewer.remote.remote_window import open_remote_window
    from rayloupe.viewer.remote.session import Session

    session = Session()
    policy = access.AccessPolicy(
        "127.0.0.1", False, public_url and access.parse_public_url(public_url)
    )
    started = Future()

    def report_window(window, *arguments):
        started.set_result(window)
        run_until_quit(window, *arguments)

    def run_application():
        try:
            with (
                suppress(SystemExit),
                open_remote_window(session, lambda: None) as window,
            ):
                launch.view(geometry, view, platform_window=window, **options)
        except Exception as error:
            started.set_exception(error)

    with (
        pytest.MonkeyPatch.context() as patch,
        server.create_listener("127.0.0.1", 0) as listener,
        server.run_server(listener, session, policy, None),
    ):
        web_app = WebApp(patch, session, policy, listener.getsockname()[1])
        run_until_quit = launch._run_until_quit
        patch.setattr(launch, "_run_until_quit", report_window)
        thread = threading.Thread(target=run_application, daemon=True)
        thread.start()
        try:
            web_app.window = started.result(TIMEOUT_SECONDS)
            yield web_app
            assert "internal error" not in web_app.app.notifications.error_text
        finally:
            session.post(_exit_frame_loop)
            thread.join()
