"""Cloud Storage on loopback: gcp-storage-emulator, with the preconditions that it lacks and with mishaps."""

import contextlib
import functools
import http.server
import io
import json
import re
import threading
from urllib.parse import parse_qs, unquote, urlparse

from gcp_storage_emulator.handlers.buckets import create_bucket
from gcp_storage_emulator.server import RequestHandler
from gcp_storage_emulator.storage import Storage

# No credentials are looked for, and neither google-auth nor gcsfs's telemetry asks a metadata server.
VARIABLES = {"FSSPEC_GS_TOKEN": "anon", "NO_GCE_CHECK": "true"}


class Handler(RequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):  # gcsfs asks two questions at once, and drops one.
            super().handle()

    def do_GET(self):
        if not self.refused(unquote(urlparse(self.path).path).partition("/o/")[2]):
            super().do_GET()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.rfile, name = io.BytesIO(body), re.search(rb'"name": "(.*?)"', body)[1].decode()
        if self.refused(name):
            return
        bucket = re.search(r"/b/(\w+)/o", self.path)[1]
        generation = self.storage.objects.get(bucket, {}).get(name, {}).get("generation", "0")
        if parse_qs(urlparse(self.path).query).get("ifGenerationMatch", [generation]) != [generation]:
            self.fail(412)
        else:
            super().do_POST()

    def refused(self, name):
        if status := self.server.mishap(self.command, name):
            self.fail(status)
        return status

    def fail(self, status):
        body = json.dumps({"error": {"code": status, "message": http.HTTPStatus(status).phrase}}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextlib.contextmanager
def serving():
    """Has the bucket `b`. `mishap(method, name)` may give a status to answer with. One request at a time."""
    storage = Storage(use_memory_fs=True)
    create_bucket("b", storage)
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, storage)) as server:
        server.socket.listen(64)
        server.storage, server.mishap = storage, lambda method, name: None
        server.variables = VARIABLES | {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{server.server_port}"}
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
