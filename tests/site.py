"""The project's test site: pages that a test sets, and a list of what was done on them."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

# `onclick="did('x')"` tells the site about x, and shows "Done".
_FRAME = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Test site</title>
<script>
function did(what, shown = "Done") {
  window.event?.preventDefault();
  const request = new XMLHttpRequest();
  request.open("POST", "/did", false);
  request.send(what);
  document.getElementById("out").textContent = shown;
}
function later(ms, html) {
  setTimeout(() => document.getElementById("out").insertAdjacentHTML("beforebegin", html), ms);
}
async function once(page, then) {
  while (!(await (await fetch(page)).text()).includes("now" + "!")) {
    await new Promise((resume) => setTimeout(resume, 100));
  }
  then();
}
</script><body>%s<p id="out"></p>"""


class Site(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.elsewhere = f"http://localhost:{self.server_port}"
        self.show("")
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def show(self, home, **pages):
        self.pages = {"/": home} | {f"/{path}": body for path, body in pages.items()}
        self.done = []

    def handle_error(self, *_):
        pass  # a browser that closes drops its connections

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        if path == "/slow":
            time.sleep(1.5)
        self.answer(
            _FRAME % self.server.pages.get(path, "").replace("ELSEWHERE", self.server.elsewhere)
        )

    def do_POST(self):
        self.server.done.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.answer("")

    def answer(self, text):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
