"""Real worker processes on a real PostgreSQL."""

import asyncio
import json
import os
import re
import signal
import subprocess
import threading
from pathlib import Path
from unittest.mock import Mock

import psycopg
import pytest

from store import Repository, RunOptions, erase
from store.front.workers import Queue
from tests.benchmarks.relay import Relay
from tests.browser.test_running import SAVE
from tests.builders import DONE, click, fill
from tests.conftest import QUICK_FLAGS
from tests.front.cli.test_commands import on, wait_until


@pytest.fixture
def shared(server, monkeypatch):
    monkeypatch.setenv("STORE_DB", server.new_database())
    with Repository() as store:
        yield store


def test_two_workers_run_each_job_once_with_their_own_secrets(shared, command, site):
    site.show("<input aria-label='Key' id='k'><button onclick='did(k.value)'>Save</button>")
    for name in "abcd":
        steps = fill("Key", name + "{{key}}"), click("Save", expect=DONE)
        shared.add(on(site, *steps, name=name, params={"key": {"secret": True}}))
    shared.add(on(site, name="e", params={"unset": {"secret": True}}))
    assert "is a secret" in command("enqueue", "a", "-p", "key=tulip", status=2).stderr
    assert len(command.json("enqueue", "--all", "--actor", "ann")) == 5
    line, env = (
        [*command.line, "worker", "--until-empty"],
        os.environ | {"STORE_PARAM_KEY": "tulip"},
    )
    workers = [subprocess.Popen([*line, "--jobs", jobs], env=env) for jobs in "12"]
    assert [each.wait(120) for each in workers] == [0, 0]
    assert sorted(site.done) == [name + "tulip" for name in "abcd"]
    jobs = command.json("jobs")
    assert [each["state"] for each in jobs] == ["passed"] * 4 + ["error"]
    assert "STORE_PARAM_UNSET" in jobs[-1]["message"]
    assert shared.get_run(jobs[0]["run_id"]).record.actor == "ann"
    with shared._db.snapshot() as connection:
        assert "tulip" not in repr(
            connection.exec_driver_sql("TABLE store_queue.procrastinate_jobs").all()
        )


def test_eight_jobs_run_at_once_and_outlive_a_signal_to_the_process_group(shared, command, site):
    site.show("""<button onclick="did('began', '')">Save</button>
        <script>once('go', () => out.textContent = 'Done')</script>""")
    for name in "abcdefgh":
        shared.add(on(site, name=name, params={"who": {}}))
    command("enqueue", "--all", "--expect-wait", "120000", "-p", "who=tulip")
    with subprocess.Popen(
        [*command.line, "worker", "--jobs", "8"], start_new_session=True
    ) as worker:
        try:
            wait_until(lambda: len(site.done) == 8)
        finally:
            os.killpg(worker.pid, signal.SIGTERM)
            site.pages["/go"] = "now!"
    assert [each.record.task for each in shared.runs()] == ["passed"] * 8
    erase(shared, containing="tulip")
    assert command.json("jobs") == []


def test_the_job_of_a_killed_worker_is_reported_and_never_retried(shared, command, site):
    site.show(SAVE)
    shared.add(on(site, click("Save", expect=[{"text": "never"}])))
    command("enqueue", "note", "--expect-wait", "600000")
    with subprocess.Popen([*command.line, "worker"], start_new_session=True) as worker:
        try:
            wait_until(lambda: site.done)
            assert command.json("jobs")[0]["state"] == "running"
        finally:
            os.killpg(worker.pid, signal.SIGKILL)
    wait_until(lambda: command.json("jobs", "--lost-after", "3")[0]["state"] == "lost")
    assert "lost" in command("worker", "--until-empty").stdout
    assert "after it dispatched step 2" in command.json("jobs")[0]["message"]
    assert [each.record.error.code for each in shared.runs()] == ["PROGRAM_INTERRUPTED"]
    assert site.done == ["save"]


def test_a_sqlite_store_has_no_queue(local, command):
    assert "PostgreSQL" in command("worker", status=2).stderr


def test_workers_share_a_batch_and_rows_that_are_queued_twice_are_sent_once(shared, command, site):
    site.show("<input aria-label=Name id=n><button onclick='did(n.value)'>Save</button>")
    shared.add(on(site, fill("Name", "{{who}}"), click("Save", expect=DONE), params={"who": {}}))
    Path("rows.csv").write_text("who\na\nb\nc\nd")
    for _ in range(2):
        assert len(command.json("enqueue", "note", "--rows", "rows.csv")) == 4
    workers = [subprocess.Popen([*command.line, "worker", "--until-empty"]) for _ in range(2)]
    assert [each.wait(120) for each in workers] == [0, 0]
    assert sorted(site.done) == list("abcd")
    assert "4 done" in command("runs").stdout


def test_a_worker_hands_a_stop_to_its_own_model(shared, command, site, monkeypatch):
    shared.add(on(site))
    site.show(SAVE + "<button>Harbour</button>")
    command("run", "note")
    site.show(f"""<button onclick="place.innerHTML = held.innerHTML">Harbour</button>
        <p id=place></p><template id=held>{SAVE}</template>""")
    command("enqueue", "note", "--mend", *QUICK_FLAGS)

    with Relay(port=0) as relay:
        relay.answers.put(json.dumps({"move": "insert", "target": {"name": "Harbour"}}))
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"{relay.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        command("worker", "--until-empty", "--agent", "openai-chat:relay")
        relay.shutdown()
    assert [each.record.agent for each in shared.held()] == ["model:openai-chat:relay"]


def test_an_erasure_cancels_a_queued_job_and_names_a_running_one(shared, command, site):
    shared.add(on(site, params={"who": {}}))
    running, queued, other = (
        command.json("enqueue", "note", "-p", f"who={who}")[0]["id"] for who in ("Zoë", "Zoë", "bo")
    )
    with psycopg.connect(os.environ["STORE_DB"], options="-c search_path=store_queue") as worker:
        [id] = worker.execute("SELECT procrastinate_register_worker_v1()").fetchone()
        worker.execute("SELECT procrastinate_fetch_job_v2(NULL, %s)", [id])
    erased = command.json("erase", "--containing", "ZOË", status=1)
    assert (erased["cancelled_jobs"], erased["running_jobs"]) == ([queued], [running])
    assert [each["id"] for each in command.json("jobs")] == [running, other]


def test_a_workers_log_has_no_values_and_no_traceback(shared, server, command, site):
    """The first job fails at a condition. During the second, the database goes away."""
    database = os.environ["STORE_DB"].rpartition("/")[2]

    def outage(_):
        with server.connect() as admin:
            admin.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
            theirs = "FROM pg_stat_activity WHERE datname = %s"
            admin.execute(f"SELECT pg_terminate_backend(pid) {theirs}", [database])
        return ""

    site.show(SAVE, outage=outage)
    shared.add(on(site, click("Save", expect=[{"text": "{{who}}"}]), params={"who": {}}))
    shared.add(
        on(site, {"action": "goto", "url": site.url + "/outage"}, name="b", params={"who": {}})
    )
    command("enqueue", "note", "b", "-p", "who=tulip", *QUICK_FLAGS)

    log = Path("worker.log")
    with log.open("w") as file:
        worker = subprocess.Popen([*command.line, "worker"], stdout=file, stderr=file)
    try:
        wait_until(lambda: "Job 2" in log.read_text() and "procrastinate" in log.read_text())
    finally:
        worker.kill()
        worker.wait()
    said = log.read_text()
    assert ("PROGRAM_EXPECT_FAILED" in said, "STORE_UNAVAILABLE" in said) == (True, True), said
    assert ("tulip" in said, "Traceback" in said) == (False, False), said


@pytest.mark.parametrize("queue_is_first", [True, False])
def test_the_manuals_grants_let_a_colleague_use_the_queue(shared, command, site, queue_is_first):
    shared.add(on(site))
    url, writer = os.environ["STORE_DB"], f"writer_{queue_is_first}".lower()
    manual = (Path(__file__).parents[3] / "docs" / "teams.md").read_text(encoding="utf-8")
    grants = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    of_the_store, of_the_queue = (re.sub("writer|auditor", writer, each) for each in grants)
    theirs = ["--db", url.replace("store@", f"{writer}@")]

    with psycopg.connect(url, autocommit=True) as owner:
        if queue_is_first:
            command("jobs")
        owner.execute(f"CREATE ROLE {writer} LOGIN; {of_the_store}")
        command("jobs")
        if queue_is_first:
            assert "STORE_NOT_ALLOWED" in command("enqueue", "note", *theirs, status=2).stderr
            owner.execute(of_the_queue)
    site.show(SAVE)
    command("enqueue", "note", *theirs)
    assert "passed" in command("worker", "--until-empty", *theirs).stdout


def test_the_queue_does_not_use_the_platforms_default_event_loop(shared, site, monkeypatch):
    """On Windows, that is one which psycopg refuses."""
    shared.add(on(site))
    monkeypatch.setattr(asyncio.events, "new_event_loop", Mock(side_effect=AssertionError))
    assert [each.state for each in Queue(shared).enqueue(["note"], RunOptions())] == ["queued"]
