"""`rayloupe view --web`, as a command."""

import asyncio
import datetime
import re
import shlex
import socket
import ssl
import stat
import subprocess
import sys
import urllib.request

import pytest

from rayloupe.viewer.remote.launch import format_ssh_command
from rayloupe.viewer.remote.protocol import End, Key
from support.subprocesses import create_environment
from support.web_app import require_modules, wait_until


@pytest.fixture
def certificate_path(tmp_path):
    """A self-signed certificate for localhost, with its key."""
    require_modules("cryptography")
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.datetime.now(), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    key_text = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path = tmp_path / "server.pem"
    path.write_bytes(certificate.public_bytes(pem) + key_text)
    return path


@pytest.mark.slow
def test_command_serves_over_tls_until_the_user_quits(egl, scene_path, certificate_path, tmp_path):
    import aiohttp

    from rayloupe.viewer.benchmarks.web_client import WebClient

    context = ssl.create_default_context(cafile=certificate_path)

    async def quit_application(url):
        async with aiohttp.ClientSession() as session, session.ws_connect(url, ssl=context) as ws:
            client = WebClient(ws)
            await client.send(Key("KeyQ", "q", True, modifiers=frozenset(["ctrl"])))
            while not isinstance((await client.receive())[0], End):
                pass

    output_path, log_path = tmp_path / "job.out", tmp_path / "job.err"
    arguments = ["--web", scene_path, "--certificate", certificate_path, "--backend", "cpu"]
    with output_path.open("w") as output, log_path.open("w") as log:
        output_path.chmod(0o644)
        process = subprocess.Popen(
            [sys.executable, "-m", "rayloupe.viewer", *arguments],
            stdout=output,
            stderr=log,
            env=create_environment(DISPLAY=None),
        )
    try:
        wait_until(lambda: "\n" in output_path.read_text() or process.poll(), log_path.read_text)
        (url,) = output_path.read_text().splitlines()
        port, token = re.fullmatch(r"https://127\.0\.0\.1:(\d+)/\?token=([\w-]{32})", url).groups()
        url = url.replace("127.0.0.1", "localhost")
        assert b"<title>rayloupe" in urllib.request.urlopen(url, context=context).read()
        asyncio.run(quit_application(url))
        assert process.wait(30) == 0
    finally:
        process.kill()
    log_text = log_path.read_text()
    assert f"-L 127.0.0.1:{port}:127.0.0.1:{port} " in log_text and "Watch-only" in log_text
    assert token not in log_text and "Traceback" not in log_text
    assert {stat.S_IMODE(path.stat().st_mode) for path in (output_path, log_path)} == {0o600}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--web 0.0.0.0:0", "needs TLS"),
        ("--web node.example.org:8000", "needs TLS"),
        ("--web 70000", "HOST:PORT"),
        ("--web=nowhere", "HOST:PORT"),
        ("--web --certificate missing.pem", "missing.pem"),
        (f"--web --certificate {shlex.quote(__file__)}", "PEM certificate"),
        ("--web --private-key key.pem", "needs --certificate"),
        ("--web --public-url http://hub.example.org/", "https://HOST/PATH"),
        ("--web --frames 1", "frames cannot"),
        ("--public-url https://hub.example.org/", "--public-url needs --web"),
    ],
)
def test_invalid_options_are_rejected(run_cli, arguments, cause):
    status, output, errors = run_cli("view", "demo:small", *shlex.split(arguments))
    assert (status, output) == (2, "") and cause in errors


def test_port_in_use_is_reported(run_cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        status, _, errors = run_cli("view", "--web", listener.getsockname()[1])
    assert status == 2 and "cannot listen at 127.0.0.1:" in errors


def test_invalid_geometry_prints_no_url(egl, run_cli):
    status, output, errors = run_cli("view", "--web", "missing.gdml")
    assert (status, output) == (2, "") and "missing.gdml" in errors


def test_ssh_command_jumps_through_the_login_node_of_a_slurm_job(monkeypatch):
    monkeypatch.setenv("SLURM_SUBMIT_HOST", "login1")
    monkeypatch.setenv("LOGNAME", "me")
    monkeypatch.setattr(socket, "gethostname", lambda: "gpu07")
    expected = "ssh -N -J me@login1 -L 127.0.0.1:8000:127.0.0.1:8000 me@gpu07"
    assert format_ssh_command("127.0.0.1", 8000) == expected
