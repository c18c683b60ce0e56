"""A webhook's receiver on loopback: receiver.py [CERTIFICATE KEY]

It prints its port, appends each request to received.jsonl, and ends when its stdin closes. The path /503,200/x is
answered 503 the first time and 200 from then on; `drop` closes the connection, and `hang` never answers. It is also a
proxy, to loopback alone.
"""

import json
import select
import socket
import ssl
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

seen: Counter[str] = Counter()


class Handler(BaseHTTPRequestHandler):
    def record(self) -> None:
        request = {
            "method": self.command,
            "path": self.path,
            "headers": {name.lower(): value for name, value in self.headers.items()},
            "body": self.rfile.read(int(self.headers.get("content-length", 0))).decode(),
        }
        with open("received.jsonl", "a", encoding="utf-8") as log:
            print(json.dumps(request), file=log)

    def do_POST(self) -> None:
        self.record()
        answers = self.path.split("/")[1].split(",")
        answer = answers[min(seen[self.path], len(answers) - 1)]
        seen[self.path] += 1
        if answer == "hang":
            threading.Event().wait()
        if answer != "drop":
            self.send_response(int(answer))
            self.send_header("Location", "/200/elsewhere")
            self.end_headers()
            # As GitHub answers a request for a token.
            self.wfile.write(b'{"value": "a.b.c"}')

    do_GET = do_POST

    def do_CONNECT(self) -> None:
        self.record()
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if len(sys.argv) > 1:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(sys.argv[1], sys.argv[2])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()
