"""A notes site in four releases, on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PROGRAM = Path(__file__).parent / "program.yaml"

_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Notes</title>
<style>
  body {{ font: 20px system-ui; max-width: 30em; margin: 3em auto }}
  input, button {{ font: inherit; padding: .4em .8em; margin: .4em .4em .4em 0 }}
  output {{ display: block; margin-top: 1em; color: #0a6b36 }}
</style>
<h1>Team notes</h1>
<form onsubmit="event.preventDefault();
  fetch('{address}', {{method: 'POST', body: new URLSearchParams(new FormData(this))}})
    .then(() => message.value = 'Your notes were updated')">
  <label>Title <input name="title"></label><br>
  {controls}
  <output name="message"></output>
</form>"""
_BUTTONS = '<button>{}</button> <button type="reset">Clear</button>'
_MENU = """<button type="button" aria-haspopup="menu"
    onclick="items.hidden = false">Actions</button>
  <div id="items" role="menu" hidden>
    <button role="menuitem" type="reset">Clear</button>
    <button role="menuitem">Keep it</button>
  </div>"""
_RELEASES = {
    1: {"controls": _BUTTONS.format("Save"), "address": "/api/notes"},
    2: {"controls": _BUTTONS.format("Keep it"), "address": "/api/notes"},
    3: {"controls": _BUTTONS.format("Keep it safe"), "address": "/api/notes/lock"},
    4: {"controls": _MENU, "address": "/api/notes"},
}


class DemoSite(ThreadingHTTPServer):
    release = 1

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: DemoSite

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(_PAGE.format(**_RELEASES[self.server.release]).encode())

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass
