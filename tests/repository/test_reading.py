"""Reading changes nothing, and shows nothing false."""

import json
import os
import shutil
import unicodedata
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pytest

from store import Element, Fingerprint, Repository, RunRecord, Target
from store.program._model import timestamp
from store.program._record import RULES_VERSION
from store.repository.database._tables import REVISIONS
from store.repository.ledger import _admission, _versions
from store.repository.ledger._admission import stamp
from store.repository.ledger._entries import PruningEntry
from store.repository.ledger._merkle import leaf_hash
from store.rules._versions import rules_of
from tests.builders import FORMATS, fill_with_a_past, program, refused, repair, repaired
from tests.repository.test_tampering import everything_shown, unguarded


def files():
    return {
        file.name: file.read_bytes() for file in Path().glob("*.db*") if file.suffix != ".db-shm"
    }


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("writable", [True, False])
def test_reading_leaves_the_file_of_any_format_alone(revision, writable, monkeypatch):
    shutil.copy(FORMATS / revision / "store.sqlite", "old.db")
    monkeypatch.setattr(os, "access", lambda *_: writable)  # root may write anywhere
    before = files()
    with Repository("old.db") as store:
        assert everything_shown(store)
        assert store.verify() == store.export("bag")
        assert writable or files() == before  # not even SQLite's side files
    assert files() == before


def test_reading_leaves_the_log_of_a_killed_writer_alone(local):
    local.add(program())
    for suffix in ("", "-wal"):
        shutil.copy(f"store.db{suffix}", f"killed.db{suffix}")
    before = files()
    with Repository("killed.db") as store:
        assert store.verify() == 1
    assert files() == before


@pytest.mark.parametrize(
    "line", ["log", "runs", "repairs", "show x", "run x", "verify", "report out", "serve", "list"]
)
@pytest.mark.parametrize("empty_file", [False, True])
def test_no_reading_command_creates_a_store(command, line, empty_file):
    if empty_file:
        Path("typo.db").touch()
    assert "STORE_MISSING" in command(*line.split(), "--db", "typo.db", status=2).stderr
    assert {file.name: file.stat().st_size for file in Path().iterdir()} == (
        {"typo.db": 0} if empty_file else {}
    )


@pytest.mark.parametrize("rehashed", [False, True])
def test_no_read_shows_a_forged_record(local, rehashed):
    fill_with_a_past(local)
    forged = json.loads(local.prove(0))["record"].replace("tester", "forger").encode()
    with unguarded(local.location) as connection:
        connection.execute("UPDATE records SET codec = 'raw', body = ? WHERE seq = 0", [forged])
        if rehashed:
            connection.execute("UPDATE records SET hashes = ? WHERE seq = 0", [leaf_hash(forged)])
    for read in (
        local.history,
        lambda: local.get("note", 1),
        lambda: local.prove(0),
        local.checkpoint,
    ):
        with refused("STORE_DAMAGED"):
            read()


def test_a_forged_index_changes_no_status_and_no_health(local):
    local.add(program())
    repair(local, "Store", task="failed")
    with unguarded(local.location) as connection:
        connection.executescript(
            "UPDATE runs SET task = 'passed'; UPDATE repairs SET status = 'committed'"
        )
    assert local.repairs()[0].status == "failed"
    with refused("STORE_DAMAGED"):
        local.programs()


def test_a_record_of_later_rules_is_too_new_and_no_damage(repository):
    later = {"type": "something new", "rules": RULES_VERSION + 1}
    entry = PruningEntry(type="pruning", pictures=(), **stamp(None, ""))
    with repository._writing() as ledger:
        ledger.append_all([(entry, json.dumps(later).encode())])
    with refused("STORE_TOO_NEW"):
        repository.verify()


def test_a_new_record_is_admitted_under_the_newest_rules(repository):
    repository.add(program())
    run = repair(repository, "Store", rules=1, started="2026-13-01T00:00:00.000Z")
    assert (run.record.rules, run.archive) == (RULES_VERSION, "failed")
    assert repository.programs()[0].last_task is None
    repository.verify()


def test_a_definition_that_cannot_be_read_fails_verification(local, monkeypatch):
    local.add(program())
    monkeypatch.setattr(_versions, "admitted", lambda _, model: model)
    local.add(
        program().with_step(1, program().steps[1].with_target(Target(name="x").copy_with(name=" ")))
    )
    with refused("STORE_VERIFY_FAILED"):
        local.verify()


def test_a_weakened_default_of_an_earlier_release_is_marked_without_a_rewrite(
    repository, monkeypatch
):
    def add(text, other):
        params = {"proof": {"default": text}, "other": {"default": other}}
        repository.add(program(expect=[{"text": "{{proof}}"}], params=params))

    with monkeypatch.context() as released:
        released.setattr(_admission, "RULES_VERSION", 1)
        released.setattr(_versions, "changes_expect", rules_of(1).changes_expect)
        for each in (("Paid", "1"), ("a", "1"), ("a", "2")):
            add(*each)
    kept = repository.checkpoint()
    add("b", "2")
    assert [v.changes_expect for v in repository.history()] == [False, True, False, True]
    for paging, versions in (({}, [2, 4]), ({"limit": 1}, [4]), ({"limit": 1, "after": -1}, [2])):
        assert [v.version for v in repository.history(changes_expect=True, **paging)] == versions
    repository.verify(checkpoint=kept)


def test_a_bad_fingerprint_is_refused(repository):
    repository.add(program())
    bad = Fingerprint(element=Element(role="button").copy_with(box=(0.5, 0, 0, 0)))
    with refused("PROGRAM_INVALID"):
        repository.archive(repaired(program())[1], fingerprints={1: bad})


@pytest.mark.parametrize(
    ("years", "version"),
    [([2021, 2023, 2020], 1), ([2020, 2999, 2021], 3), ([2020, 2021, 2023], 2)],
)
def test_a_wrong_clock_does_not_falsify_as_of(repository, monkeypatch, years, version):
    for year in years:
        monkeypatch.setattr(
            _admission, "timestamp", partial(timestamp, datetime(year, 1, 1, tzinfo=UTC))
        )
        repository.add(program(description=str(year)))
    assert repository.get("note", as_of=datetime(2022, 1, 1, tzinfo=UTC)).version == version


def test_health_is_that_of_the_last_run_of_what_was_then_the_head(repository):
    repository.add(program())
    assert [each.last_task for each in repository.programs(health="new")] == [None]
    repair(repository, "Store")
    repository.archive(RunRecord.of(program(), 1, task="failed"))
    assert [each.last_task for each in repository.programs(health="passing")] == ["passed"]
    repair(repository, "Keep", task="failed")
    repository.add(program(description="not run yet"))
    assert [each.last_task for each in repository.programs(health="failing")] == ["failed"]


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_the_two_unicode_forms_of_a_name_are_one_program(repository, forms):
    first, second = (unicodedata.normalize(form, "Café 작업") for form in forms)
    repository.add(program(name=first))
    assert repository.add(program(name=second)).version == 1
    assert repository.add(program(name=second, description="x")).version == 2
    assert [each.name for each in repository.programs()] == [first]
    assert len(repository.history(second)) == repository.verify()


def test_names_sort_and_match_alike_on_both_databases(repository):
    for name in ("b", "Émile", "a b", "B", "ab", "_z"):
        repository.add(program(name=name))
    assert [each.name for each in repository.programs(after="B")] == [
        "_z",
        "a b",
        "ab",
        "b",
        "Émile",
    ]
    assert [each.name for each in repository.programs(search="e\u0301MILE ")] == ["Émile"]
