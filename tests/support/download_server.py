#!/usr/bin/env python3
"""Serves one file on loopback, after an outage and a redirect. It prints its port."""

import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer

outages = [503]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = Path(sys.argv[1]).read_bytes() if self.path == "/file" else b""
        status = 200 if body else 302 if self.path.startswith("/latest") else 404
        self.send_response(outages.pop() if outages else status)
        self.send_header("Location", "file")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


with TCPServer(("127.0.0.1", 0), Handler) as server:
    print(server.server_address[1], flush=True)
    server.serve_forever()
