import re
import subprocess
import sys

import pytest

from rayloupe import engine
from rayloupe.engine.live.client import Client
from support.live_events import create_point_gensteps, has_same_hits


@pytest.mark.slow
def test_command_serves_until_terminated(tank, tmp_path, run_cli):
    keys = tmp_path / "keys"
    assert run_cli("keys", keys)[0] == 0
    command = [sys.executable, "-m", "rayloupe.viewer", "serve", tank.name]
    command += ["--listen", "tcp://127.0.0.1:*"]
    with subprocess.Popen([*command, "--keys", keys], stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[-1]
            with Client(address, keys=keys) as client:
                reply = client.simulate(gensteps=create_point_gensteps(), seed=3)
        finally:
            process.terminate()
        assert process.stdout.read() == "1 event(s) answered, 0 refused\n"
    assert process.returncode == 0
    assert has_same_hits(reply, engine.simulate(tank, gensteps=create_point_gensteps(), seed=3))


def test_invalid_flags_exit_with_status_2(tank, tmp_path, address, run_cli):
    flags_by_message = {
        "must be set together": ["--watch", tmp_path],
        "no such directory": ["--watch", tmp_path / "none", "-o", tmp_path / "out"],
        "must be outside": ["--watch", tmp_path, "-o", tmp_path / "out"],
        "server.secret": ["--listen", address, "--keys", tmp_path],
        "cannot listen": ["--listen", f"{address}/none/socket"],
        "max.steps": ["--listen", address, "--max-steps", 0],
    }
    for message, flags in flags_by_message.items():
        status, _, errors = run_cli("serve", tank.name, *flags)
        assert status == 2, errors
        assert re.search(message, errors)


def test_unknown_keyword_is_rejected(tank, address):
    with pytest.raises(engine.InputError, match="no parameter 'max_step'"):
        engine.serve(tank, listen=address, max_step=5)
