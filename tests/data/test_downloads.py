"""Downloads, from a local server that answers at GitHub's paths."""

import hashlib
import io
import json
import random
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from helpers import hydrofleet, snapshot
from hydrofleet.data import downloads
from hydrofleet.data.downloads import SOURCES, fetch
from hydrofleet.errors import UserError

WAV = random.Random(0).randbytes(300_000)


class Repository(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if "/git/trees/" in self.path:
            tree = [
                {
                    "path": name,
                    "type": "blob",
                    "size": len(content),
                    "sha": hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest(),
                }
                for name, content in server.files.items()
            ]
            return self.answer(200, json.dumps({"tree": tree}).encode())
        start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) * server.ranges
        server.starts.append(start)
        content = server.tamper(server.files[self.path.split("/", 4)[4]])[start:]
        return self.answer(
            206 if server.ranges else 200, content, server.breaks.pop() if server.breaks else None
        )

    def answer(self, status, content, break_after=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:break_after])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(downloads.time, "sleep", lambda _: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Repository) as mirror:
        mirror.files = {"Tanker/9.wav": WAV, "plots/a.png": b"unwanted"}
        mirror.starts, mirror.breaks, mirror.ranges, mirror.tamper = [], [], True, bytes
        mirror.url = f"http://127.0.0.1:{mirror.server_port}"
        threading.Thread(target=mirror.serve_forever, args=(0.01,)).start()
        yield mirror
        mirror.shutdown()


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def test_the_command_prints_the_terms_and_unpacks(server, tmp_path):
    server.files = {"SCTD.zip": zipped({"SCTD/a.xml": "boxes"}), "SCTD2.0.rar": b"unwanted"}
    assert (
        "cite their paper"
        in hydrofleet("fetch", "sctd", tmp_path / "out", "--mirror", server.url).stdout
    )
    assert (tmp_path / "out/SCTD/SCTD/a.xml").read_text() == "boxes"
    assert not (tmp_path / "out/SCTD2.0.rar").exists()


def test_a_broken_download_resumes_and_a_whole_one_is_not_repeated(server, tmp_path):
    server.breaks = [0, 0, 0, 0, 140_000]
    with pytest.raises(UserError, match="Run the command again"):
        fetch(SOURCES["deepship"], tmp_path, server.url)
    assert not (tmp_path / "Tanker/9.wav").exists()
    for _ in range(2):
        fetch(SOURCES["deepship"], tmp_path, server.url)
    assert snapshot(tmp_path) == {tmp_path / "Tanker": False, tmp_path / "Tanker/9.wav": WAV}
    assert (len(server.starts), server.starts[-1] > 100_000) == (6, True)


def test_a_server_without_ranges_starts_over(server, tmp_path):
    server.ranges, server.breaks = False, [140_000]
    fetch(SOURCES["deepship"], tmp_path, server.url)
    assert (tmp_path / "Tanker/9.wav").read_bytes() == WAV


def test_damaged_bytes_are_not_kept_and_a_users_file_is_not_replaced(server, tmp_path):
    server.tamper = lambda content: content[::-1]
    with pytest.raises(UserError, match="arrived damaged"):
        fetch(SOURCES["deepship"], tmp_path, server.url)
    assert snapshot(tmp_path / "Tanker") == {}
    (tmp_path / "Tanker/9.wav").write_text("mine")
    with pytest.raises(UserError, match="left alone"):
        fetch(SOURCES["deepship"], tmp_path, server.url)


@pytest.mark.parametrize("name", ["../../out.wav", "{root}/out.wav", "a\\..\\..\\..\\out.wav"])
def test_no_name_leads_outside_the_folder(server, tmp_path, name):
    name = name.format(root=tmp_path)
    server.files = {name: WAV, "SCTD.zip": zipped({"fine.jpg": "", name: WAV})}
    for source in SOURCES.values():
        with pytest.raises(UserError, match="outside its folder"):
            fetch(source, tmp_path / "deep/down", server.url)
    assert [path.name for path in tmp_path.rglob("*.*")] == ["SCTD.zip"]


def test_an_archive_past_the_limit_is_not_unpacked(server, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_UNPACKED_BYTES", 1_000_000)
    server.files = {"SCTD.zip": zipped({"zeros": bytes(2_000_000)})}
    with pytest.raises(UserError, match="2,000,000 bytes"):
        fetch(SOURCES["sctd"], tmp_path, server.url)
    assert [path.name for path in tmp_path.iterdir()] == ["SCTD.zip"]
