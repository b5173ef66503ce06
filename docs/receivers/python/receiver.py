"""A receiver for the xpay profile. It verifies each webhook, stores it as
$INBOX/<event id>.json, and only then answers. Do the real work from there.

    WEBHOOK_SECRET=whsec_… INBOX=./inbox PORT=9000 python3 receiver.py
"""

import contextlib
import hmac
import json
import os
import re
import socketserver
import sys
import tempfile
import time
from http.server import BaseHTTPRequestHandler

SECRET = os.environ.get("WEBHOOK_SECRET") or sys.exit("set WEBHOOK_SECRET to the endpoint's secret")
INBOX = os.environ.get("INBOX", "inbox")
MAX_BODY = 2 << 20
TOLERANCE_SECONDS = 300


def verified(header: str, body: bytes) -> bool:
    """During a rotation the header has two v1 values, and either may be ours."""
    parts = header.encode().split(b",")
    t = next((part[2:] for part in parts if part.startswith(b"t=")), b"")
    want = b"v1=" + hmac.new(SECRET.encode(), t + b"." + body, "sha256").hexdigest().encode()
    return any(hmac.compare_digest(part, want) for part in parts) and abs(time.time() - int(t)) <= TOLERANCE_SECONDS


def store(event_id: str, body: bytes) -> None:
    """The event gets its name only once it is whole and on disk. A link never
    replaces a file, so a duplicate changes nothing."""
    with tempfile.NamedTemporaryFile(dir=INBOX, prefix=".draft-") as draft:
        draft.write(body)
        draft.flush()
        os.fsync(draft.fileno())
        with contextlib.suppress(FileExistsError):
            os.link(draft.name, os.path.join(INBOX, event_id + ".json"))
    folder = os.open(INBOX, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


class Receiver(BaseHTTPRequestHandler):
    timeout = 30

    def read_event(self) -> tuple[str, bytes]:
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= MAX_BODY:
            raise ValueError("too long")
        body = self.rfile.read(length)
        if not verified(self.headers.get("XPay-Signature", ""), body):
            raise ValueError("bad signature")
        event_id = json.loads(body)["id"]
        if not re.fullmatch(r"evt_\w{1,64}", event_id):
            raise ValueError("bad id")
        return event_id, body

    def do_POST(self) -> None:
        status = 200
        try:
            store(*self.read_event())
        except (ValueError, KeyError, TypeError):
            status = 400
        except OSError as error:
            self.log_error("%s", error)
            status = 500  # It will be sent again.
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128  # Events come side by side.


os.makedirs(INBOX, mode=0o700, exist_ok=True)
server = Server(("127.0.0.1", int(os.environ.get("PORT", 9000))), Receiver)
print(f"listening on http://127.0.0.1:{server.server_address[1]}", file=sys.stderr, flush=True)
server.serve_forever()
