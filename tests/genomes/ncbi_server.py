"""A loopback server with NCBI's layout, which can be told to fail as NCBI does."""

import gzip
import hashlib
import io
import tarfile
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import numpy as np

from genomill.genomes.simulate import fasta_bytes, random_genome


class Mirror(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        # By the end of a path, what goes wrong next: a status, or one of the words in _Handler.
        self.faults = defaultdict(list)
        self.requests = []  # path, Range, and the status or fault
        self.closing = threading.Event()
        self.lock, self.open_now, self.most_open = threading.Lock(), 0, 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that has given up is no error."""

    def sent(self, ending=""):
        return [
            path for path, _, how in self.requests if how in (200, 206) and path.endswith(ending)
        ]

    def add_taxdump(self, folder):
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w:gz") as archive:
            for file in sorted(folder.iterdir()):
                text = (
                    gzip.decompress(file.read_bytes())
                    if file.suffix == ".gz"
                    else file.read_bytes()
                )
                member = tarfile.TarInfo(file.name.removesuffix(".gz"))
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text))
        path = "/pub/taxonomy/taxdump.tar.gz"
        self.files[path] = content.getvalue()
        self.files[f"{path}.md5"] = f"{md5(content.getvalue())}  taxdump.tar.gz\n".encode()

    def add_summary(self, place, lines, name="assembly_summary.txt"):
        """And an invented genome for each row, unless its folder is there already."""
        self.files[f"/genomes/{place}/{name}"] = "".join(f"{line}\n" for line in lines).encode()
        for cells in (line.split("\t") for line in lines if not line.startswith("#")):
            folder = urlsplit(cells[19]).path.rstrip("/")
            if folder.startswith("/") and f"{folder}/md5checksums.txt" not in self.files:
                self.add_assembly(folder, annotated=cells[0].startswith("GCF"))

    def add_assembly(self, folder, annotated):
        stem = folder.rpartition("/")[2]
        genome = random_genome(np.random.default_rng(int(stem[4:13])), 101_000)
        files = {"_cds_from_genomic.fna.gz": b">c\nATG\n", "_genomic.fna.gz": fasta_bytes([genome])}
        if annotated:
            files["_protein.faa.gz"] = (
                b">WP_1.1 hypothetical protein [X]\nMK\n>WP_2.1 enolase [X]\nMS\n"
            )
        lines = []
        for ending, text in files.items():
            self.files[f"{folder}/{stem}{ending}"] = packed = gzip.compress(text, 1, mtime=0)
            lines.append(f"{md5(packed)}  ./{stem}{ending}\n")
        self.files[f"{folder}/md5checksums.txt"] = "".join(lines[::-1]).encode()


def md5(content):
    return hashlib.md5(content).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, path = self.server, unquote(self.path)
        with server.lock:
            waiting = next(
                (f for end, f in server.faults.items() if f and path.endswith(end)), None
            )
            fault = waiting.pop(0) if waiting else None
            server.open_now += 1
            server.most_open = max(server.most_open, server.open_now)
        server.closing.wait(0.003)
        with server.lock:
            server.open_now -= 1
        content = server.files.get(path)
        version, asked = f'"{md5(content or b"")}"', self.headers.get("Range")
        resumes = asked and self.headers.get("If-Range", version) == version and fault != "whole"
        start = int(asked[6:-1]) if resumes else 0
        status = (
            404 if content is None else 416 if start > len(content) - 1 else 206 if start else 200
        )
        status = 304 if self.headers.get("If-None-Match") == version else status
        status = fault if isinstance(fault, int) else status
        server.requests.append((path, asked, fault or status))
        self.send_response(status)
        body = content[start:] if status in (200, 206) else b""
        body = {"garbled": body[:-9] + bytes(9), "page": b"<html>Log in</html>\n"}.get(fault, body)
        if status == 429:
            self.send_header("Retry-After", "1")
        if status == 206:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        if fault != "unannounced cut":
            self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", version)
        self.end_headers()
        is_partial = fault in ("cut", "unannounced cut", "stall")
        self.wfile.write(body[: len(body) // 2] if is_partial else body)
        if fault == "stall":
            server.closing.wait(30)
