"""A disk that fills, and a reader that goes away."""

import errno
import subprocess

from store import ProgramError, RunOptions, recover, run_program
from store.run._journal import FileJournal
from tests.builders import DONE, button, click, program
from tests.run.fake_driver import FakeDriver, control


def with_a_full_disk(local, monkeypatch, text):
    """The disk fills at the last action. From then on no file can grow, nor the database."""
    put = FileJournal._put

    def no_room(journal, place, data):
        if data and place + len(data) > journal.path.stat().st_size:
            raise OSError(errno.ENOSPC, "No space left on device")
        put(journal, place, data)

    def fail(*_, **__):
        raise ProgramError("STORE_UNAVAILABLE", "The disk is full.")

    local.add(program({"action": "read", "target": button("Save"), "into": "text"}, expect=DONE))
    driver = FakeDriver(control("Save"), shows=text)
    with monkeypatch.context() as full:
        full.setattr(local, "archive", fail)
        driver.on_act = lambda: full.setattr(FileJournal, "_put", no_room)
        assert run_program(local, "note", RunOptions(), driver=driver).task == "passed"
    return recover(local)


def test_a_run_that_passes_as_the_disk_fills_is_recovered_as_passed(local, monkeypatch):
    [run], problems = with_a_full_disk(local, monkeypatch, "Done")
    assert (run.record.task, run.record.outputs, problems) == ("passed", {"text": "Done"}, [])


def test_an_end_too_large_for_the_reserve_is_never_taken_for_a_death(local, monkeypatch):
    stored, [problem] = with_a_full_disk(local, monkeypatch, "Done" * 50_000)
    assert stored == local.runs() == []
    assert "the task passed" in problem


def test_a_closed_pipe_does_not_abandon_the_task(task, command):
    task.site.show("""<button onclick="did('a')">A</button><button onclick="did('b')">B</button>""")
    task.add(click("A"), click("B", expect=DONE))
    with subprocess.Popen([*command.line, "run", "task"], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, task.site.done) == (0, ["a", "b"])
    assert [each.record.task for each in task.repository.runs()] == ["passed"]
