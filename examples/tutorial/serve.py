"""The tutorial's site. It serves notes.html, and prints each note that is saved."""

import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Handler(SimpleHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        print(f"POST {self.path} {body}", flush=True)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


port = int(sys.argv[1])
with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
    print(f"Open http://127.0.0.1:{port}/notes.html", flush=True)
    server.serve_forever()
