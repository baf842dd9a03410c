import json
import os
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import quote

import psycopg
import pytest

from store import Element, Fingerprint, ProgramError, Repository, erase, verify_bag, verify_proof
from store.repository import page_of_rows
from store.repository.archive._erasure import ErasureSearch
from store.repository.database._tables import REVISIONS
from store.repository.database._wiping import is_unfinished, wipe
from store.repository.ledger._admission import stamp
from store.repository.ledger._entries import PruningEntry, RunEntry
from store.rules import target_key
from store.run._journal import FileJournal, journals_of
from store.run.events import Began
from tests.builders import FORMATS, join, program, repair, repaired

WHO = "Zoë.Quill@example.com"
LATER = datetime(2999, 1, 1, tzinfo=UTC)


def visit(store, who, **facts):
    """A healthy run that took `who` as an output, and saw it beside its button."""
    head = store.get("note")
    seen = {1: Fingerprint(element=Element(role="button", name="Save", nearby=who))}
    record = repaired(head.definition, head.version, repairs=[], outputs={"who": who}, **facts)[1]
    return store.archive(record, fingerprints=seen).record.run_id


def packed(store):
    """How each blob and picture lies in the database."""
    with store._db.snapshot() as connection:
        return {
            data
            for t in ("blobs", "pictures")
            for (data,) in connection.exec_driver_sql(f"SELECT data FROM {t}")
        }


def files_of(store, request):
    if store._db.path:
        return list(Path().glob("store*.db*"))
    with store._db.transaction("CHECKPOINT") as connection:
        oid = connection.exec_driver_sql(
            "SELECT oid FROM pg_database WHERE datname = current_database()"
        )
        return list(
            Path(request.getfixturevalue("server").folder, "data/base", str(oid.scalar())).iterdir()
        )


@pytest.mark.parametrize("how", ["runs", "containing", "before"])
def test_erased_content_is_gone_from_the_files_and_the_past_still_verifies(
    repository, request, how
):
    repository.add(program())
    run = visit(repository, f"To {quote(WHO)}")
    made = repair(repository, "Store", picture=b"a picture of Zoe" * 4, outputs={"who": WHO})
    time.sleep(0.002)
    cutoff, other = datetime.now(UTC), visit(repository, "Someone else")
    kept, proof, before = repository.checkpoint(), repository.prove(1), packed(repository)
    choice = {"runs": [run, made.record.run_id], "containing": WHO.upper(), "before": cutoff}

    plan = erase(repository, dry_run=True, **{how: choice[how]})
    assert (repository.checkpoint(), len(plan.runs), plan.repairs, plan.pictures) == (kept, 2, 1, 1)
    assert erase(repository, actor="desk", reason="request 7", **{how: choice[how]}) == plan

    gone = before - packed(repository)
    on_disk = b"".join(file.read_bytes() for file in files_of(repository, request))
    assert len(gone) == 5
    assert not any(data[8:40] in on_disk for data in gone)
    assert any(data[8:40] in on_disk for data in packed(repository))
    assert [each.record.outputs for each in repository.runs()] == [{}, {}, {"who": "Someone else"}]
    assert (repository.get_run(run).erasure.actor, repository.get_run(other).erasure) == (
        "desk",
        None,
    )
    assert repository.repairs()[0].new_target.name == "Store"
    assert repository.verify(checkpoint=kept).erased_repairs == 1
    verify_proof(proof, checkpoint=kept)
    repository.export("bag")
    assert verify_bag("bag", checkpoint=kept).erased_repairs == 1
    assert not any(b"Quill" in file.read_bytes() for file in Path("bag").rglob("*.*"))
    assert repository.prune(LATER) == 0
    assert erase(repository, **{how: choice[how]}).runs == ()


def test_fingerprints_that_two_runs_share_go_with_the_last_of_them(local):
    local.add(program())
    first, second = visit(local, WHO), visit(local, WHO)
    erase(local, runs=[first])
    assert local.start("note").fingerprints[1].element.nearby == WHO
    erase(local, runs=[second])
    assert not local.start("note").fingerprints
    local.verify()


def test_the_erasure_does_not_repeat_the_text_and_names_what_is_out_of_reach(local):
    local.add(program(description=f"for {WHO}"))
    visit(local, WHO)
    assert erase(local, containing=WHO, reason=f"{WHO} asked").out_of_reach == (0,)
    assert local.runs()[0].erasure.reason == "[erased] asked"


def test_a_held_repair_keeps_its_evidence_and_the_command_says_so(local, command):
    local.add(program())
    held = repair(local, "Store", review=True).repairs[0].id
    assert (
        f"held repairs and edits: {held}."
        in command("erase", "--before", "2999-01-01", status=1).stdout
    )
    assert local.approve(held).version == 2
    assert command.json("erase", "--before", "2999-01-01")["repairs"] == 1
    assert "evidence was erased: 1" in command("verify").stdout


def test_a_rejected_target_stays_blocked_after_its_words_are_erased(local):
    local.add(program())
    local.reject(repair(local, "Pay Zoe", review=True).repairs[0].id)
    erase(local, containing="zoe")
    assert local.repairs()[0].new_target is None
    assert repair(local, "Pay Zoe").refusal.code == "PROGRAM_REPAIR_REJECTED"
    local.verify()


def test_erasing_the_evidence_does_not_hide_a_repair_that_broke_the_rules(local, monkeypatch):
    local.add(program())
    with monkeypatch.context() as dishonest:
        dishonest.setattr("store.rules._outcome.judge", lambda *_: ())
        assert repair(local, "Store", checks=[]).archive == "committed"
    erase(local, before=LATER)
    with pytest.raises(ProgramError, match="a pass for every original condition"):
        local.verify()


def test_only_an_erasure_record_excuses_missing_evidence(local):
    local.add(program())
    visit(local, WHO)
    with local._writing() as ledger:
        [entry] = ledger.read(RunEntry, [1])
        ledger.append(PruningEntry(type="pruning", pictures=[entry.evidence], **stamp(None, "")))
        ledger.blobs.drop([entry.evidence])
    with pytest.raises(ProgramError, match="is not an erasure"):
        local.verify()


@pytest.mark.parametrize("revision", REVISIONS[:2])
def test_an_earlier_release_loses_its_fingerprints_and_its_records_are_named(revision):
    shutil.copy(FORMATS / revision / "store.sqlite", "old.db")
    with Repository("old.db") as store:
        kept, runs = store.checkpoint(), store.runs()
        first = erase(store, runs=[runs[0].record.run_id])  # the others are packed against its
        assert first.out_of_reach == (runs[0].id, runs[0].repairs[0].id)
        assert first.files == (str(store.backup),)
        assert store.verify(checkpoint=kept)
        erase(store, before=LATER)
        assert store.runs() == runs
        assert store.verify(checkpoint=kept) == store.export("bag") == verify_bag("bag")
    assert b'"name":"Save changes"' not in b"".join(
        each.read_bytes() for each in Path("bag/data/fingerprints").iterdir()
    )


def journal_of_a_run(store, who, started="2026-01-01T00:00:00.000Z"):
    record = repaired(program(), task="failed", repairs=[], params={"who": who}, started=started)[1]
    journal = FileJournal(store, record.run_id)
    journal.note(Began(run=record, steps=2))
    return journal


CHOICES = [{"containing": WHO}, {"before": datetime(2026, 1, 2, tzinfo=UTC)}]


@pytest.mark.parametrize("choice", CHOICES)
def test_a_run_that_was_left_in_a_journal_is_erased_too(local, choice):
    local.add(program())
    journal_of_a_run(local, WHO).close(stored=False)
    erased = erase(local, **choice)
    assert (len(erased.runs), erased.is_complete, journals_of(local)) == (1, True, [])


@pytest.mark.parametrize("choice", CHOICES)
def test_a_journal_that_still_has_it_is_named_and_no_other(local, choice):
    local.add(program())
    hers = journal_of_a_run(local, WHO)
    other = journal_of_a_run(local, "Someone else", "2026-01-03T00:00:00.000Z")
    erased = erase(local, **choice)
    assert (erased.journals, erased.is_complete) == ((str(hers.path),), False)
    for each in (hers, other):
        each.close(stored=True)


def test_an_unreadable_journal_with_the_text_makes_the_command_fail(local, command):
    local.add(program())
    Path("store.db.runs").mkdir()
    Path("store.db.runs/old.jsonl").write_text(json.dumps({"of another release": WHO}) + "\n")
    assert "old.jsonl" in command("erase", "--containing", WHO, status=1).stdout


def test_a_journal_is_as_private_as_its_store(local):
    local.file.chmod(0o600)
    journal = journal_of_a_run(local, WHO)
    assert journal.path.stat().st_mode & 0o777 == 0o600
    journal.close(stored=True)


def test_a_row_that_has_not_begun_is_erased_and_counted(repository, request):
    repository.add(program())
    batch = join(repository, WHO, "Someone else").batch.id
    assert erase(repository, containing=WHO, dry_run=True).rows == 1
    assert erase(repository, containing=WHO).rows == 1
    rows = repository.read(page_of_rows, batch, 0)
    assert [each.values_in_words for each in rows] == ["erased", "who=Someone else"]
    assert not any(b"Quill" in file.read_bytes() for file in files_of(repository, request))


def test_runs_are_stored_during_the_search_and_are_searched_too(repository, monkeypatch):
    repository.add(program())
    first, later, read_run = visit(repository, WHO), [], ErasureSearch._read_run

    def while_others_run(*arguments):
        if not later:
            later.extend(visit(repository, who) for who in (WHO, "Someone else"))
        read_run(*arguments)

    monkeypatch.setattr(ErasureSearch, "_read_run", while_others_run)
    assert erase(repository, containing=WHO).runs == (first, later[0])
    assert repository.get_run(later[1]).record.outputs == {"who": "Someone else"}
    repository.verify()


@pytest.mark.parametrize(("answer", "erased"), [("n", False), ("y", True)])
def test_at_a_terminal_it_shows_what_will_go_and_asks(local, command, answer, erased):
    local.add(program())
    run = visit(local, WHO)
    ours, theirs = os.openpty()
    os.write(ours, f"{answer}\n".encode())
    shown = command("erase", "--run", run, stdin=theirs, status=int(not erased)).stderr
    assert "This would erase the content of 1 run" in shown
    assert bool(local.get_run(run).erasure) == erased


def test_an_erasure_that_was_cut_short_is_finished_by_the_next_write(repository, request):
    repository.add(program())
    run, before = visit(repository, WHO), packed(repository)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("store.repository._repository.wipe", Mock(side_effect=KeyboardInterrupt))
        erase(repository, runs=[run])
    gone = before - packed(repository)
    with Repository(repository.location) as later:
        later.add(program(name="next"))
    on_disk = b"".join(file.read_bytes() for file in files_of(repository, request))
    assert (len(gone), [each for each in gone if each in on_disk]) == (2, [])


def test_an_older_snapshot_makes_an_erasure_fail_until_it_is_closed(server, monkeypatch):
    monkeypatch.setitem(wipe.__kwdefaults__, "patience", 0.2)
    with Repository(url := server.new_database()) as store:
        store.add(program())
        run = visit(store, WHO)
        with psycopg.connect(url) as reader:
            reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            reader.execute("SELECT 1")
            with pytest.raises(ProgramError, match="still in the files"):
                erase(store, runs=[run])
        erase(store, runs=[run])
        assert not is_unfinished(store._db)


def test_a_role_that_cannot_rewrite_the_tables_is_told_so(server):
    with Repository(url := server.new_database()) as store, psycopg.connect(url) as admin:
        store.add(program())
        run = visit(store, WHO)
        admin.execute("CREATE ROLE clerk LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO clerk")
    with (
        Repository(url.replace("store@", "clerk@")) as store,
        pytest.raises(ProgramError, match="own"),
    ):
        erase(store, runs=[run])


def test_a_database_without_an_encoding_works(server):
    with server.connect() as admin:
        admin.execute("CREATE DATABASE plain ENCODING 'SQL_ASCII' TEMPLATE template0")
    with Repository(server.url("plain")) as store:
        store.add(program())
        visit(store, WHO)
        assert len(erase(store, containing=WHO).runs) == 1
        store.verify()


def test_an_erased_target_cannot_be_confirmed_by_its_digest(local):
    local.add(program())
    run = repair(local, WHO, task="failed")
    erase(local, runs=[run.record.run_id])
    local.export("bag")
    kept = b"".join(each.read_bytes() for each in Path("bag").rglob("*") if each.is_file())
    for digest in (run.record.candidate_digest, target_key(run.repairs[0].new_target)):
        assert digest.encode() not in kept
