"""Each page of `store serve` at 10,000 programs and 100,000 repairs, over HTTP.

python -m tests.benchmarks.pages
"""

import tempfile
import time
from pathlib import Path

from store import Repository
from tests.benchmarks.large import build, milliseconds
from tests.conftest import Command
from tests.front.web.test_pages import serving


def main(file):
    name = "program 05001"
    with Repository(file) as store:
        repair = store.repairs(name)[-1]
    day = repair.at[:10]
    paths = [
        *("", "?search=9999", "?health=failing", "?health=held", f"?after={name}"),
        *(f"program?name={name}", f"compare?name={name}&old=1&new=9"),
        *(
            "review",
            "repairs",
            f"repairs?before={repair.id}",
            f"repairs?name={name}&status=committed",
        ),
        *("repairs?status=failed", "repairs?proposer=nobody", "repairs?until=2001-01-01"),
        *(f"repairs?since={day}&until={day}", "repairs?status=committed&proposer=nobody"),
        *(
            f"repair?id={repair.id}",
            "changes",
            "erasures",
            "runs",
            f"run?run={repair.run_id}",
            "ledger",
        ),
    ]
    with serving(Command(), "--db", file) as client:

        def times():
            return [milliseconds(lambda p=p: client.get(f"/{p}").raise_for_status()) for p in paths]

        during = times()
        while "Not yet" in client.get("/ledger").text:
            time.sleep(10)
        after = times()
    print("ms, while the server verifies the store at its start, and afterwards")
    for row in (*zip(during, after, paths, strict=True), (max(during), max(after), "slowest")):
        print("{:7.1f} {:7.1f}  {}".format(*row))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".", prefix=".bench-") as scratch:
        build(path := Path(scratch, "store.db"), 10_000, 0)
        main(path)
