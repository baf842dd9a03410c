"""The project's test site: pages that a test sets, and a list of what was done on them."""

import mimetypes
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
        self.files = {}
        self.on_request = lambda line: None
        self.show("")
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def show(self, home, **pages):
        """A page is HTML, or a function of the request that returns HTML or answers by itself."""
        self.pages = {"/": home} | {f"/{path}": body for path, body in pages.items()}
        self.done = []

    def handle_error(self, *_):
        pass  # a browser that closes drops its connections

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def parse_request(self):
        self.server.on_request(self.raw_requestline.decode())
        return super().parse_request()

    def do_GET(self):
        path = urlsplit(self.path).path
        if path == "/slow":
            time.sleep(1.5)
        if file := self.server.files.get(path):
            kind = f"{mimetypes.guess_type(file)[0]}; charset=utf-8"
            return self.answer(file.read_text(encoding="utf-8"), Content_Type=kind)
        page = self.server.pages.get(path, "")
        page = page(self) if callable(page) else page
        if page is not None:
            self.answer(_FRAME % page.replace("ELSEWHERE", self.server.elsewhere))
        return None

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        if self.path == "/did":
            self.server.done.append(body)
            self.answer("")
        else:
            self.server.done.append(f"{self.command} {self.path} {body}".strip())
            self.do_GET()

    do_PUT = do_DELETE = do_POST

    def answer(self, text, status=200, **headers):
        self.send_response(status)
        usual = {"Content_Type": "text/html; charset=utf-8", "Cache_Control": "no-store"}
        for key, value in (usual | headers).items():
            self.send_header(key.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
