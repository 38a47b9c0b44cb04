"""Downloads, against a server on the loopback interface."""

import hashlib
import socket
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from hakg.data.reading import download
from hakg.data.reading.named import FETCHED_BY_DEFAULT, NAMED, fetch
from hakg.support.errors import HakgError

CONTENT = b"1\t2\n" * 2000
CHECKSUMS = {
    "SHA-256": hashlib.sha256(CONTENT).hexdigest(),
    "git": "git-blob-sha1:9043fc7ec3421d22862ae7e49d2b7890fbb56a10",  # from `git hash-object`
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(503 if self.server.requests <= self.server.busy else self.server.status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture(params=["SHA-256", "git"])
def publish(request, tmp_path, monkeypatch):
    """Make yelp a dataset of one file, at a loopback port."""

    def publish(port):
        url, manifest = f"http://127.0.0.1:{port}/log.txt", tmp_path / "manifest.tsv"
        manifest.write_text(f"file\tchecksum\turl\nyelp/log.txt\t{CHECKSUMS[request.param]}\t{url}\n")
        monkeypatch.setattr(download, "MANIFEST", manifest)
        monkeypatch.setenv("HAKG_DATA", str(tmp_path / "cache"))
        monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        return url

    return publish


@pytest.fixture
def server(publish):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.busy, server.status, server.body = 0, 0, 200, CONTENT
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        publish(server.server_port)
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_if_damaged(server, tmp_path, capsys):
    path = fetch("yelp") / "log.txt"
    assert path == tmp_path / "cache" / "yelp" / "log.txt"
    assert "100%" in capsys.readouterr().err
    path.parent.chmod(0o555)
    fetch("yelp")
    path.parent.chmod(0o755)
    assert server.requests == 1
    path.write_bytes(b"damaged")
    fetch("yelp")
    assert path.read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [(200, CONTENT[:3000], "connection was cut"), (200, CONTENT[::-1], "checksum"), (404, CONTENT, "answered 404")],
    ids=["cut", "wrong checksum", "not found"],
)
def test_a_failed_download_leaves_nothing_and_can_be_tried_again(server, tmp_path, status, body, cause):
    server.status, server.body = status, body
    with pytest.raises(HakgError, match=cause):
        fetch("yelp")
    assert not list((tmp_path / "cache" / "yelp").iterdir())
    server.status, server.body = 200, CONTENT
    assert (fetch("yelp") / "log.txt").read_bytes() == CONTENT


def test_offline_the_message_gives_the_address_and_where_to_put_the_file(publish, tmp_path):
    with socket.socket() as deaf:  # bound but not listening, so it refuses
        deaf.bind(("127.0.0.1", 0))
        url = publish(deaf.getsockname()[1])
        with pytest.raises(HakgError, match="cannot be reached") as raised:
            fetch("yelp")
    assert url in str(raised.value)
    assert str(tmp_path / "cache" / "yelp" / "log.txt") in str(raised.value)


def test_a_download_is_retried_and_others_can_read_it(server):
    server.busy = 2
    path = fetch("yelp") / "log.txt"
    assert (path.read_bytes(), server.requests, path.stat().st_mode & 0o044) == (CONTENT, 3, 0o044)


def test_a_cache_that_cannot_be_written(server, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    with pytest.raises(HakgError, match="cache cannot be written"):
        fetch("yelp")


def test_the_manifest_covers_every_dataset_that_is_downloaded():
    assert {name: len(download.remote_files(name)) for name in NAMED} == {
        "ml-100k": 0,
        "mi-1m": 6,
        "last-fm": 5,
        "yelp": 3,
        "last-fm-2k": 5,
        "book-crossing": 5,
        "amazon-book": 7,
        "last-fm-kgat": 7,
        "yelp2018": 7,
    }
    assert set(NAMED) - set(FETCHED_BY_DEFAULT) == {"amazon-book", "last-fm-kgat", "yelp2018"}
    with pytest.raises(HakgError, match="No dataset is named 'nope'"):
        fetch("nope")
