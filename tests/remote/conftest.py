"""Servers on loopback."""

import os
import re
import subprocess
import sys
import uuid

import pytest

from support.web_server import serving

_S3_SERVER = """
import sys
from moto.server import ThreadedMotoServer
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
sys.stdin.read()
"""


@pytest.fixture
def web(tmp_path):
    """It serves the test's folder."""
    with serving(tmp_path) as server:
        yield server


@pytest.fixture(autouse=True)
def _no_account(monkeypatch):
    """No test may find real credentials, or look for them on the network."""
    for name in [name for name in os.environ if re.match("(?i)AWS_|FSSPEC_|https?_proxy", name)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)


@pytest.fixture(scope="session")
def s3_address():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    environment = os.environ | {"AWS_EC2_METADATA_DISABLED": "true"}
    with subprocess.Popen([sys.executable, "-c", _S3_SERVER], env=environment, **pipes) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        server.kill()


class Bucket:
    def __init__(self, address):
        import s3fs

        self.options = {"key": "dummy-key", "secret": "dummy-secret", "endpoint_url": address}
        self.files = s3fs.S3FileSystem(**self.options, use_listings_cache=False)
        self.name = uuid.uuid4().hex
        self.url = f"s3://{self.name}"
        self.files.mkdir(self.name)

    def upload(self, folder):
        """All that lies in it."""
        for file in filter(os.path.isfile, folder.rglob("*")):
            self.files.pipe_file(f"{self.name}/{file.relative_to(folder)}", file.read_bytes())

    def objects(self):
        return [key.partition("/")[2] for key in self.files.find(self.name)]


@pytest.fixture
def bucket(s3_address, _no_account):
    return Bucket(s3_address)
