"""A faulty server on loopback: mock.py MODE PORT UPSTREAM_PORT.

silent    takes requests and never answers
forgetful passes each request upstream, and loses every other answer
gated     passes requests upstream once the file "open" exists, and refuses them until then
echo      refuses, and quotes the request's credentials
page      answers with a web page, as a server other than ClickHouse would
redirect  sends the client to another path
tls       accepts everything, with the certificate cert.pem and the key key.pem

Each request's path is added to mock.requests.
"""
import base64
import http.client
import http.server
import itertools
import os
import ssl
import sys
import threading

MODE, PORT, UPSTREAM = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
NUMBERS = itertools.count()


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def forward(self, body):
        upstream = http.client.HTTPConnection("127.0.0.1", UPSTREAM)
        upstream.request("POST", self.path, body, dict(self.headers))
        reply = upstream.getresponse()
        return reply.status, reply.read()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        with open("mock.requests", "a", encoding="utf-8") as log:
            print(self.path, file=log)
        if MODE == "silent":
            threading.Event().wait()
        elif MODE == "forgetful":
            reply = self.forward(body)
            if next(NUMBERS) % 2:
                self.answer(*reply)
        elif MODE == "gated":
            self.answer(*(self.forward(body) if os.path.exists("open") else (503,)))
        elif MODE == "echo":
            credentials = base64.b64decode(self.headers["Authorization"].split()[1])
            self.answer(403, b"Code: 516. " + credentials.split(b":")[1])
        else:
            self.answer(*{"page": (200, b"<html>"), "redirect": (307,), "tls": (200,)}[MODE])


server = http.server.ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
if MODE == "tls":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
open("mock.ready", "w", encoding="utf-8").close()
server.serve_forever()
