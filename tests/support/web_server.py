"""A web server on loopback with ranges, a delay, and faults on request.

As a program it serves a folder with a delay in seconds, and prints its address.
"""

import contextlib
import html
import re
import socket
import struct
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit


class Request(NamedTuple):
    method: str
    path: str
    query: str
    headers: dict
    depth: int
    """The length of the longest chain of requests that ends in it, each sent after the last."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        with server.lock:
            request = Request(
                self.command, unquote(url.path), url.query, dict(self.headers), server.answered + 1
            )
            server.requests.append(request)
        time.sleep(server.delay)
        fault = server.fault(request)
        with server.lock:
            server.answered = max(server.answered, request.depth)
        file = server.root / request.path.lstrip("/")
        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
        elif isinstance(fault, int):
            self._begin(fault, 0)
        elif file.is_file():
            self._send_file(file, fault)
        elif file.is_dir() and server.lists:
            self._send_listing(file)
        else:
            self._begin(404, 0)

    do_HEAD = do_GET

    def _begin(self, status, length, headers=()):
        self.send_response(status)
        for name, value in [("Content-Length", length), *headers]:
            self.send_header(name, str(value))
        self.end_headers()

    def _send_listing(self, folder):
        names = [child.name + "/" * child.is_dir() for child in folder.iterdir()]
        page = "".join(f'<a href="{quote(n)}">{html.escape(n)}</a>\n' for n in names).encode()
        self._begin(200, len(page), [("Content-Type", "text/html")])
        if self.command == "GET":
            self.wfile.write(page)

    def _send_file(self, path, fault):
        with path.open("rb") as file:
            found = path.stat()
            start, stop, status = 0, found.st_size, 200
            headers = [("ETag", f'"{found.st_ino}-{found.st_mtime_ns}"')] * self.server.has_tags
            wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            if wanted and fault != "no ranges":
                start, stop, status = int(wanted[1]), min(int(wanted[2]) + 1, stop), 206
                if start >= stop:
                    return self._begin(416, 0)
                start = 0 if fault == "other range" else start
                stop = (start + stop) // 2 if fault == "short body" else stop
                headers.append(("Content-Range", f"bytes {start}-{stop - 1}/{found.st_size}"))
            self._begin(status, stop - start, headers)
            if fault == "cut body":
                stop, self.close_connection = (start + stop) // 2, True
            if self.command == "GET" and stop > start:
                self.server.bytes_sent += self.connection.sendfile(file, start, stop - start)


class WebServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, root, delay=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.delay, self.url = Path(root), delay, f"http://127.0.0.1:{self.server_port}"
        self.lists, self.has_tags = False, True
        self.fault = lambda request: None
        """Gives None, a status, or one of the words that the handler knows."""
        self.lock = threading.Lock()
        self.forget()

    def forget(self):
        self.requests, self.answered, self.bytes_sent = [], 0, 0

    @property
    def round_trips(self):
        return max(request.depth for request in self.requests)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # A client may give up.
            super().handle_error(request, client_address)


@contextlib.contextmanager
def serving(root):
    with WebServer(root) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


if __name__ == "__main__":
    with WebServer(sys.argv[1], float(sys.argv[2])) as alone:
        print(alone.url, flush=True)
        alone.serve_forever()
