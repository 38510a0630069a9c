"""Servers that the tests start for themselves, on loopback and with made-up credentials."""

import contextlib
import glob
import logging
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

PASSWORD = "hunter2@s3cr3t/x"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def postgres_server():
    """Gives the host and port of a new server, whose user `tester` has `PASSWORD`."""
    initdb = max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=shutil.which("initdb"))
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        run(
            "initdb",
            "-U",
            "tester",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "-E",
            "UTF8",
            "--no-locale",
        )
        settings = f"-h 127.0.0.1 -p {port} -k '' -F -c TimeZone=Asia/Tokyo"
        run("pg_ctl", "-w", "-l", "log", "-o", settings, "start")
        try:
            yield f"127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


class S3:
    """moto's S3, with the bucket `bucket`. It notes each request, and refuses those for which `fails` is true."""

    def __init__(self):
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.moto_server.werkzeug_app import create_backend_app
        from moto.s3.models import s3_backends

        self._app, self._backend = create_backend_app("s3"), s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self._backend.create_bucket("bucket", "us-east-1")
        self.requests, self.sent, self.fails = [], 0, lambda environ: False

    def put(self, key, data):
        self._backend.put_object("bucket", key, data)
        return f"s3://bucket/{key}"

    def __call__(self, environ, start_response):
        self.requests.append((environ["REQUEST_METHOD"], environ["PATH_INFO"]))
        if self.fails(environ):
            start_response("403 Forbidden", [("Content-Type", "application/xml")])
            return [b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"]
        body = b"".join(self._app(environ, start_response))
        self.sent += len(body)
        return [body]


@contextlib.contextmanager
def web_server(app):
    serving = pytest.importorskip("werkzeug.serving")
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = serving.make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()


@contextlib.contextmanager
def s3_server():
    """Clients find only this server and these credentials, and ask no metadata service for others."""
    pytest.importorskip("moto")
    system = pytest.importorskip("s3fs").S3FileSystem
    with pytest.MonkeyPatch.context() as patch:
        for name in [
            name for name in os.environ if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy")
        ]:
            patch.delenv(name)
        settings = {
            "ACCESS_KEY_ID": "testing",
            "SECRET_ACCESS_KEY": "testing",
            "DEFAULT_REGION": "us-east-1",
            "EC2_METADATA_DISABLED": "true",
            "CONFIG_FILE": os.devnull,
            "SHARED_CREDENTIALS_FILE": os.devnull,
        }
        for name, value in settings.items():
            patch.setenv(f"AWS_{name}", value)
        with web_server(s3 := S3()) as endpoint:
            patch.setenv("AWS_ENDPOINT_URL", endpoint)
            system.clear_instance_cache()
            yield s3
