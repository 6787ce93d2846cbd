"""Loopback servers that stand in for venues' sites and for the services."""

import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from neurank.suggest.web.limits import Limits

QUICK = {"delay": 0, "backoff": 0}


def quick(**changes):
    return Limits(**QUICK | changes)


@dataclass
class Asked:
    path: str
    query: dict
    headers: dict
    body: bytes
    at: float

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))

    @property
    def json(self):
        return json.loads(self.body)


class Server(ThreadingHTTPServer):
    """`routes` maps a path, or `*`, to an answer, a function of `Asked`, or a list used in turn.

    An answer is a body (text, bytes or a dict), a status, or `(status, headers, body)`.
    """

    def __init__(self, routes):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes, self.asked = routes, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def paths(self):
        return [asked.path for asked in self.asked]

    def handle_error(self, request, address):
        """A client that hangs up is part of many tests."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, length = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        query, body = dict(parse_qsl(url.query)), self.rfile.read(length)
        asked = Asked(url.path, query, dict(self.headers), body, time.monotonic())
        self.server.asked.append(asked)
        answer = self.server.routes.get(url.path, self.server.routes.get("*", 404))
        if isinstance(answer, list):
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        if callable(answer):
            answer = answer(asked)
        if not isinstance(answer, tuple):
            answer = (answer, {}, b"") if isinstance(answer, int) else (200, {}, answer)
        status, headers, body = answer
        body = json.dumps(body) if isinstance(body, dict) else body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


def page(*paragraphs, links=()):
    tabs = "".join(f'<a href="{address}">{label}</a> ' for label, address in dict(links).items())
    text = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    return (
        f"<html><head><title>Home</title></head><body><nav>{tabs}</nav><main>{text}</main></html>"
    )


def node(number, name, latitude=50.0, longitude=8.0, **tags):
    tags = {"name": name, **(tags or {"amenity": "cafe"})}
    return {"type": "node", "id": number, "lat": latitude, "lon": longitude, "tags": tags}


def article(title, wikitext, number=1, **more):
    revisions = [{"slots": {"main": {"*": wikitext}}}]
    found = {"pageid": number, "title": title, "revisions": revisions, **more}
    return {"query": {"pages": {str(number): found}}}
