"""An exclusive lock between processes that also works where `flock` does not.

Some cluster file systems fail `flock`, and others honour it only within one node. So a holder also
keeps a lease: a file that it rewrites as a heartbeat. A lease expires when another process has
watched it stay unchanged, so the nodes' clocks need not agree. `filelock` is no substitute: it
falls back only on ENOSYS, to a marker file that outlives a holder on another node.
"""

import fcntl
import logging
import os
import random
import secrets
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from .files import get_host_id

HEARTBEAT_SECONDS = 0.5
LEASE_SECONDS = 10.0  # without a heartbeat, after which the holder is considered dead
POLL_SECONDS = 0.05

HEARTBEAT_THREAD = "rayloupe-heartbeat"

log = logging.getLogger("rayloupe")


class LockTimeoutError(TimeoutError):
    """A live process holds the lock."""


class Lease:
    """One process's lease on a lock. It is a separate file, so deleting it cannot race."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / f"{get_host_id()}-{os.getpid()}-{secrets.token_hex(4)}"
        self._released = threading.Event()

    def is_held(self) -> bool:
        """Return False if the lease expired and was taken over, as during a suspension."""
        try:
            self.path.open("rb").close()  # unlike stat, open bypasses NFS's attribute cache
        except OSError:
            return False
        return True

    def acquire(self, deadline: float) -> None:
        """Wait until `deadline` (in `time.monotonic` seconds), or longer for a lease to expire."""
        while True:
            for other in self._list_other_leases():
                _wait_for_lease(other, deadline)
            with suppress(FileNotFoundError):  # the last holder may be deleting the directory
                self._create_file()
                if not self._list_other_leases():
                    break
            self.path.unlink(missing_ok=True)
            time.sleep(random.SystemRandom().uniform(0, POLL_SECONDS))
        threading.Thread(target=self._send_heartbeats, name=HEARTBEAT_THREAD, daemon=True).start()

    def release(self) -> None:
        self._released.set()
        with suppress(OSError):
            self.path.unlink()
            self.path.parent.rmdir()

    def _create_file(self) -> None:
        directory = self.path.parent
        with suppress(FileExistsError):
            directory.mkdir(parents=True)
            with suppress(OSError):  # any user who can write the parent may take the lock
                directory.chmod(stat.S_IMODE(directory.parent.stat().st_mode) & ~stat.S_ISVTX)
        self.path.open("xb").close()

    def _list_other_leases(self) -> list[Path]:
        try:
            paths = list(self.path.parent.iterdir())
        except FileNotFoundError:
            return []
        # NFS renames a deleted file that is still open to .nfsNNNN.
        return [path for path in paths if path != self.path and not path.name.startswith(".")]

    def _send_heartbeats(self) -> None:
        while not self._released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError), self.path.open("r+b") as file:  # it must not be recreated
                file.write(secrets.token_hex(8).encode())


def _get_holder_status(lease: Path) -> str | None:
    """Return the psutil status of the process that holds `lease`, or None on another host."""
    host, _, pid = lease.name.rpartition("-")[0].partition("-")
    if host != get_host_id() or not pid.isdecimal():
        return None
    try:
        return str(psutil.Process(int(pid)).status())
    except psutil.NoSuchProcess:
        return str(psutil.STATUS_DEAD)
    except psutil.AccessDenied:
        return None


def _read_heartbeat(lease: Path) -> bytes | None:
    """Return None if `lease` has been released."""
    try:
        return lease.read_bytes()
    except PermissionError:  # another user's lease, under a strict umask
        return str(lease.stat().st_mtime_ns).encode()
    except OSError:
        return None


def _wait_for_lease(lease: Path, deadline: float) -> None:
    """Return once `lease` is released, or has expired and been deleted."""
    last_heartbeat = _read_heartbeat(lease)
    last_heartbeat_time = time.monotonic()
    while (heartbeat := _read_heartbeat(lease)) is not None:
        status = _get_holder_status(lease)
        now = time.monotonic()
        if heartbeat != last_heartbeat or status == psutil.STATUS_STOPPED:
            if now >= deadline:
                raise LockTimeoutError(f"{lease}: a live process holds this lease")
            last_heartbeat = heartbeat
            last_heartbeat_time = now
        elif status in (psutil.STATUS_DEAD, psutil.STATUS_ZOMBIE):
            break
        elif now - last_heartbeat_time > LEASE_SECONDS:
            log.info("took over the lease %s: no heartbeat for %g s", lease, LEASE_SECONDS)
            break
        time.sleep(POLL_SECONDS)
    lease.unlink(missing_ok=True)


def _acquire_flock(descriptor: int, path: Path, deadline: float) -> None:
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError as error:
            if time.monotonic() >= deadline:
                raise LockTimeoutError(f"{path}: another process holds this lock") from error
        except OSError:  # ENOSYS, ENOLCK, EOPNOTSUPP, ENOTSUPP (524): rely on the lease alone
            return
        time.sleep(POLL_SECONDS)


@contextmanager
def hold_lock(path: Path, timeout: float) -> Iterator[Lease]:
    """Hold the lock file `path`.

    Raise LockTimeoutError if a live process holds it for `timeout` seconds. The lock of a dead
    process on another host expires after LEASE_SECONDS.
    """
    deadline = time.monotonic() + timeout
    lease = Lease(path.with_name(f"{path.name}.leases"))
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        with suppress(OSError):  # other users may share the directory
            os.fchmod(descriptor, 0o666)
        _acquire_flock(descriptor, path, deadline)
        lease.acquire(deadline)
        yield lease
    finally:
        lease.release()
        with suppress(OSError):  # a forked child would otherwise keep it locked
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
