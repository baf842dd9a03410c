"""Someone with the database's keys changes it."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from store import ProgramError, Repository
from store.repository import Paging, list_batches, page_of_rows
from store.repository.database._tables import metadata
from store.repository.history._blocking import past_of
from store.repository.history._past import fingerprints_for
from store.repository.ledger import _versions
from store.repository.ledger._versions import version_of
from store.rules import _outcome
from tests.builders import click, fill_with_a_past, program, refused, repair, repaired

NOTES = ("unwiped", "sources")  # working notes, which no bag holds
HISTORY = [name for name in metadata.tables if name not in NOTES]


def everything_shown(store):
    shown = [store.checkpoint(), store.programs(), store.runs(), store.repairs(), store.unstable()]
    shown += [store.history(changes_expect=True), store.repairs(status="held")]
    for version in store.history():
        shown += [version.plain(), version.definition, version.previous_definition]
        shown += [store.get(version.program, version.version), version.changes_expect]
    for name in (each.name for each in store.programs()):
        shown += [store.get(name), store.blame(name), store.runs(name)]
    active = [each.name for each in store.programs() if not each.retired]
    with store._reading() as ledger:
        shown += [past_of(ledger, name) for name in active]
        shown += [
            fingerprints_for(ledger, version_of(ledger, v.program, v.version))
            for v in store.history()
        ]
    for batch in store.read(list_batches, None, Paging()):
        shown += [batch, store.read(page_of_rows, batch.id, 0)]
    shown += [store.picture(digest) for each in store.runs() for digest in each.record.pictures]
    return shown + [store.prove(id) for id in range(int(shown[0].split()[1]))]


def unguarded(path):
    connection = sqlite3.connect(path, isolation_level=None)
    triggers = connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
    for (name,) in triggers.fetchall():
        connection.execute(f"DROP TRIGGER {name}")
    return contextlib.closing(connection)


def other_values(value, column):
    """A near miss, a value that another row holds, and one of the wrong type."""
    if isinstance(value, bytes):
        near = value[:-1] + bytes([value[-1] ^ 1])
    else:
        near = 1 if value is None else value + (1000 if isinstance(value, int) else "x")
    borrowed = [each for each in column if each != value][-1:]
    return [near, *borrowed, 7 if isinstance(value, str) else "text"]


def every_change(connection, table):
    cursor = connection.execute(f"SELECT * FROM {table}")
    rows, names = cursor.fetchall(), [each[0] for each in cursor.description]
    assert rows, f"the past leaves nothing in {table}"
    for row in rows:
        yield f"DELETE FROM {table} WHERE {names[0]} = ?", [row[0]]
        for index, name in enumerate(names):
            for value in other_values(row[index], [each[index] for each in rows]):
                yield f"UPDATE {table} SET {name} = ? WHERE {names[0]} = ?", [value, row[0]]


@pytest.mark.parametrize("table", [*HISTORY, "alembic_version"])
def test_every_changed_cell_and_dropped_row_is_caught_or_shows_nowhere(table):
    with Repository("past.db") as store:
        fill_with_a_past(store)
        truth = everything_shown(store)
    with unguarded("past.db") as connection:
        changes = list(every_change(connection, table))
    caught = 0
    for change in changes:
        shutil.copy("past.db", "changed.db")
        with contextlib.closing(sqlite3.connect("changed.db", isolation_level=None)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            with contextlib.suppress(sqlite3.IntegrityError):
                connection.execute(*change)
        verified = False
        try:
            with Repository("changed.db") as store:
                verified = store.verify()
                assert everything_shown(store) == truth, change
        except ProgramError:
            assert not verified, change
            caught += 1
    assert caught >= len(changes) / 2


def test_verify_names_the_first_bad_record(local):
    fill_with_a_past(local)
    with unguarded(local.location) as connection:
        connection.execute("UPDATE records SET body = body || ' ' WHERE seq IN (4, 9)")
    with refused("STORE_VERIFY_FAILED") as caught:
        local.verify()
    assert caught.value.message.startswith("Record 4 is the first bad one")


def test_triggers_refuse_to_change_history(repository):
    fill_with_a_past(repository)
    statements = [f"DELETE FROM {table}" for table in HISTORY]
    statements += ["UPDATE records SET codec = 'raw'", "UPDATE blobs SET codec = 'raw'"]
    statements += [f"UPDATE {each} SET program = 'x'" for each in ("versions", "runs", "repairs")]
    if repository._db.path:
        statements += ["INSERT OR REPLACE INTO records SELECT * FROM records"]
    else:
        statements += ["TRUNCATE records", "SET session_replication_role = replica; TRUNCATE blobs"]
    for statement in statements:
        with pytest.raises(ProgramError, match="history only grows"), repository._db.write() as s:
            s.exec_driver_sql(statement)
    assert repository.verify() > 20


def test_a_repair_that_was_stored_against_the_rules_is_caught(repository, monkeypatch):
    base = repository.add(program()).definition
    record = repaired(base, checks=[])[1]
    with monkeypatch.context() as dishonest:
        dishonest.setattr(_outcome, "judge", lambda *_: ())
        assert repository.archive(record).archive == "committed"
    with refused("STORE_VERIFY_FAILED") as caught:
        repository.verify()
    assert "a pass for every original condition" in caught.value.message


def test_an_edit_that_hides_its_changed_expect_is_caught(repository, monkeypatch):
    repository.add(program())
    monkeypatch.setattr(_versions, "changes_expect", lambda *_: False)
    repository.add(program(click("Save")))
    with refused("STORE_VERIFY_FAILED") as caught:
        repository.verify()
    assert "changed expect" in caught.value.message


def test_only_a_checkpoint_catches_a_cut_or_rebuilt_log():
    with Repository("store.db") as store:
        store.add(program())
    for name in ("cut.db", "rebuilt.db"):
        Path(name).write_bytes(Path("store.db").read_bytes())
    with Repository("store.db") as store, Repository("rebuilt.db") as rebuilt:
        repair(store, "Save changes")
        repair(rebuilt, "Save it")
        kept = store.checkpoint()
        repair(store, "Save now")
        assert store.verify(checkpoint=kept) == 7
    for name, cause in (("cut.db", "cut short"), ("rebuilt.db", "rewritten")):
        with Repository(name) as store:
            assert store.verify()
            with pytest.raises(ProgramError, match=cause):
                store.verify(checkpoint=kept)
