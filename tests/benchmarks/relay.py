"""An OpenAI-compatible endpoint on loopback, through which any model can answer `--agent`.

    python -m tests.benchmarks.relay serve          # then set OPENAI_BASE_URL as it says
    python -m tests.benchmarks.relay show           # prints what the store has asked
    python -m tests.benchmarks.relay answer JSON    # calls the tool, and prints the next question

Whoever answers sees only what the store sent. The relay has no tokenizer, so it reports one token
for every four characters.
"""

import argparse
import base64
import json
import queue
import tempfile
import time
import urllib.request
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 29_411
WAIT_SECONDS = 300  # that `show` and `answer` wait for a question
NO_QUESTION = "No question is waiting. Ask again with `show`."


class Relay(ThreadingHTTPServer):
    """It takes one question at a time."""

    daemon_threads = True

    def __init__(self, port=PORT):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.question = None
        self.answers = queue.Queue()

    def complete(self, request):
        self.question = in_words(request)
        arguments = self.answers.get()
        function = {"name": request["tools"][0]["function"]["name"], "arguments": arguments}
        call = {"id": uuid.uuid4().hex, "type": "function", "function": function}
        message = {"role": "assistant", "tool_calls": [call]}
        sent, received = _characters_in(request) // 4, len(arguments) // 4
        return {
            "id": uuid.uuid4().hex,
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request["model"],
            "choices": [{"index": 0, "finish_reason": "tool_calls", "message": message}],
            "usage": {
                "prompt_tokens": sent,
                "completion_tokens": received,
                "total_tokens": sent + received,
            },
        }

    def show(self):
        deadline = time.monotonic() + WAIT_SECONDS
        while not self.question and time.monotonic() < deadline:
            time.sleep(0.05)
        return self.question or NO_QUESTION

    def answer(self, arguments):
        if not self.question:
            return NO_QUESTION
        self.question = None
        self.answers.put(arguments)
        return self.show()


def in_words(request):
    """The messages since the last answer. A new conversation begins with its tool."""
    messages = request["messages"]
    answered = [index for index, each in enumerate(messages) if each["role"] == "assistant"]
    lines = [] if answered else ["=== A NEW CONVERSATION ===", json.dumps(request["tools"])]
    for message in messages[answered[-1] + 1 if answered else 0 :]:
        lines += [f"[{message['role']}] {_shown(part)}" for part in _parts(message)]
    return "\n\n".join(lines)


def _parts(message):
    content = message.get("content") or ""
    return [{"text": content}] if isinstance(content, str) else content


def _shown(part):
    if "text" in part:
        return part["text"]
    with tempfile.NamedTemporaryFile(suffix=".png", delete=False) as file:
        file.write(base64.b64decode(part["image_url"]["url"].partition(",")[2]))
    return f"A picture: {file.name}"


def _characters_in(request):
    texts = (part.get("text", "") for each in request["messages"] for part in _parts(each))
    return sum(map(len, texts)) + len(json.dumps(request["tools"]))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path.endswith("/chat/completions"):
            reply = json.dumps(self.server.complete(json.loads(body)))
        else:
            reply = self.server.answer(body) if self.path == "/answer" else self.server.show()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *arguments):
        pass


def ask(url, command, arguments=""):
    with urllib.request.urlopen(f"{url}/{command}", arguments.encode()) as reply:
        return reply.read().decode()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=["serve", "show", "answer"])
    parser.add_argument("arguments", nargs="?", default="", help="of the tool call, as JSON")
    asked = parser.parse_args()
    if asked.command != "serve":
        print(ask(f"http://127.0.0.1:{PORT}", asked.command, asked.arguments))
        return
    relay = Relay()
    print(f"export OPENAI_BASE_URL={relay.url}/v1 OPENAI_API_KEY=none", flush=True)
    print("The model's name is then openai-chat:relay.", flush=True)
    relay.serve_forever()


if __name__ == "__main__":
    main()
