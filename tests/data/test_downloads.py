import functools
import hashlib
import http.server
import io
import shutil
import socket
import tarfile
import threading
import zipfile

import pytest

import showtell
from showtell.data import downloads
from showtell.data.downloads import Download, fetch, unpack
from showtell.errors import ShowtellError
from showtell.progress import SILENT


@pytest.fixture
def server(tmp_path, flickr, monkeypatch):
    """Serves the two archives on the loopback address, in the official ones' place."""
    served = tmp_path / "served"
    shutil.make_archive(served / "Flickr8k_text", "zip", flickr / "Flickr8k_text")
    shutil.make_archive(served / "Flickr8k_Dataset", "zip", flickr, "Flicker8k_Dataset")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

        def copyfile(self, source, destination):
            site.requests.append(self.path)
            destination.write(source.read(100 if site.cut_off else -1))

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=served)) as site:
        site.requests, site.cut_off, site.url = [], False, f"http://127.0.0.1:{site.server_port}"
        site.files = [
            Download(f"{site.url}/{path.name}", hashlib.md5(path.read_bytes()).hexdigest())
            for path in sorted(served.iterdir())
        ]
        monkeypatch.setenv("SHOWTELL_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setitem(downloads.OFFICIAL, "flickr8k", site.files)
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()


def test_flickr8k_is_downloaded_once_with_progress(server, empty, encoder, listener):
    assert len(showtell.prepare("flickr8k", progress=listener, **encoder).photos) == 10
    task = listener.tasks["Downloading Flickr8k_Dataset.zip"]
    assert task["done"] >= task["total"] > 0
    showtell.prepare("flickr8k", **encoder)
    assert len(server.requests) == 2


def test_a_wrong_checksum_keeps_nothing(server, tmp_path):
    with pytest.raises(ShowtellError, match=r"wrong checksum.*--from"):
        fetch(Download(server.files[0].url, "0" * 32), SILENT)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_a_cut_off_download_is_reported_and_tried_afresh(server):
    server.cut_off = True
    with pytest.raises(ShowtellError, match="--from"):
        fetch(server.files[0], SILENT)
    server.cut_off = False
    assert zipfile.is_zipfile(fetch(server.files[0], SILENT))


def test_a_missing_file_gives_the_status(server):
    with pytest.raises(ShowtellError, match="answered 404"):
        fetch(Download(f"{server.url}/gone.zip"), SILENT)


def test_without_a_network_the_message_names_from(server, empty, monkeypatch):
    with socket.socket() as deaf:  # bound, and not listening
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/a.zip"
        monkeypatch.setitem(downloads.OFFICIAL, "flickr8k", [Download(url)])
        with pytest.raises(ShowtellError, match=r"Could not download.*--from"):
            showtell.prepare("flickr8k")


def test_a_zip_cannot_write_outside_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../outside.txt", "x")
    folder = unpack(tmp_path / "a.zip", SILENT)
    assert list(folder.parent.rglob("outside.txt")) == [folder / "outside.txt"]


def test_a_tar_cannot_write_outside_its_folder(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../outside.txt"), io.BytesIO())
    with pytest.raises(ShowtellError, match="Could not unpack"):
        unpack(tmp_path / "a.tar", SILENT)
