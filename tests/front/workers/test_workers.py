"""Real worker processes on a real PostgreSQL."""

import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from store import Repository, erase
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
