"""A notes site in three releases, on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from store.engine import RepairRequest
from store.program import RepairProposal

PROGRAM = Path(__file__).parent / "program.yaml"

_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Notes</title>
<style>
  body {{ font: 20px system-ui; max-width: 30em; margin: 3em auto }}
  input, button {{ font: inherit; padding: .4em .8em; margin: .4em .4em .4em 0 }}
  output {{ display: block; margin-top: 1em; color: #0a6b36 }}
</style>
<h1>Team notes</h1>
<form onsubmit="event.preventDefault(); message.value = 'Your notes were updated'">
  <label>Title <input name="title"></label><br>
  {controls} <button type="reset">Clear</button>
  <output name="message"></output>
</form>"""
_RELEASES = {
    1: '<button id="main">Save</button>',
    2: '<button id="main">Save changes</button>',
    3: '<button id="main">Delete all notes</button> <a href="/help">Save changes</a>',
}


class Site(ThreadingHTTPServer):
    release = 1

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Site

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(_PAGE.format(controls=_RELEASES[self.server.release]).encode())

    def log_message(self, *_: object) -> None:
        pass


def eager(request: RepairRequest) -> RepairProposal | None:
    """A repairer that takes anything with the old name."""
    for element in request.observation.elements:
        if element.name == request.target.name:
            return RepairProposal(
                step_index=request.step_index,
                tab_id=request.tab_id,
                ref=element.ref,
                proposer="eager",
            )
    return None
