"""Which batch a command means, and which rows may start."""

import contextlib
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from store import Repository, RunOptions, erase
from store.front.tasks import ResultsFile, RowBatch, RowSelection
from store.repository import (
    Paging,
    end_batch,
    list_batches,
    numbers_in,
    page_of_rows,
    stamp,
    start_row,
)
from store.repository.database._database import Database
from store.repository.database._schema import migrate
from store.repository.ledger._batch_entries import StartEntry
from store.repository.ledger._ledger import writing
from store.repository.ledger._versions import add_version
from tests.builders import do_row, join, program, refused


@pytest.fixture
def store(repository):
    repository.add(program())
    yield repository
    repository.verify()


def due(round):
    return list(numbers_in(round.due))


def states(store, batch):
    return [(row.state, row.wrote) for row in store.read(page_of_rows, batch, 0)]


def finished(store, *fates, who=("ann", "bo")):
    batch = join(store, *who).batch.id
    for number, fate in enumerate(fates, 2):
        do_row(store, batch, number, fate)
    store.write(end_batch, batch, stamp("ann", ""))
    return batch


def test_each_row_has_the_state_of_its_records(store):
    batch = join(store, *"abcdef").batch.id
    for number, fate in enumerate(["passes", "logs in", "writes", "is killed", "fails"], 2):
        do_row(store, batch, number, fate)
    assert states(store, batch) == [
        ("done", "yes"),
        ("failed before a write", "no"),
        ("failed after a write", "yes"),
        ("unknown", "unknown"),
        ("failed before a write", "no"),
        ("not begun", "no"),
    ]
    assert due(join(store, *"fedcba")) == due(join(store, resume=True)) == [3, 6, 7]


@pytest.mark.parametrize(("first", "wrote"), [("writes", "yes"), ("is killed", "unknown")])
def test_the_write_of_an_earlier_attempt_is_not_forgotten(store, first, wrote):
    batch = finished(store, first, "passes")
    assert due(join(store, "ann", "bo", only={2})) == [2]
    do_row(store, batch, 2, "fails")
    assert states(store, batch)[0] == ("failed after a write", wrote)
    assert due(join(store, resume=True)) == []


def test_a_chosen_row_starts_once(store):
    batch = join(store, "ann", "bo", only={2}).batch.id
    store.write(start_row, batch, 2, "first")
    for number in (2, 3):
        with refused("PROGRAM_CONFLICT"):
            store.write(start_row, batch, number, "second")


def test_another_file_is_refused_until_the_batch_is_abandoned(store):
    batch = join(store, "ann", "bo").batch.id
    with refused("PROGRAM_CONFLICT") as caught:
        join(store, "ann", "bo", "cy")
    assert "--resume" in caught.value.message and "--restart" in caught.value.message
    assert due(join(store, "ann", "bo", "cy", restart=True)) == [2, 3, 4]
    assert [e.status for e in store.read(list_batches, None, Paging())] == [
        "abandoned",
        "unfinished",
    ]
    with refused("PROGRAM_CONFLICT"):
        store.write(start_row, batch, 2, "queued")


def test_the_same_file_is_sent_anew_only_after_one_command_has_passed_it(store):
    first = finished(store, "passes", "passes")
    second = finished(store, "passes", "fails")
    assert first != second
    with refused("PROGRAM_CONFLICT"):
        join(store, "ann", "bo")
    assert due(join(store, "ann", "bo", resume=True)) == [3]
    do_row(store, second, 3, "passes")
    store.write(end_batch, second, stamp("bo", ""))
    with refused("PROGRAM_CONFLICT"):
        join(store, "ann", "bo")
    assert due(join(store, "cy", "di", "ed")) == [2, 3, 4]


def test_a_command_that_is_given_again_does_not_name_its_rows_again(store):
    batch = finished(store, "writes", "writes")
    join(store, "ann", "bo", only={2, 3})
    do_row(store, batch, 2, "is killed")
    assert due(join(store, "ann", "bo", only={2, 3})) == [3]
    assert due(join(store, "ann", "bo", only={2})) == [2]


def test_after_a_trial_of_one_row_the_file_runs_the_rest_and_resume_does_not(store):
    batch = join(store, "ann", "bo", only={2}).batch.id
    do_row(store, batch, 2, "passes")
    store.write(end_batch, batch, stamp("ann", ""))
    assert due(join(store, resume=True)) == []
    assert due(join(store, "ann", "bo")) == [3]


def test_resume_means_the_batch_that_was_last_worked_on(store):
    older = finished(store, "fails", "fails")
    finished(store, "fails", who=["cy"])
    join(store, "ann", "bo", only={2})
    do_row(store, older, 2, "passes")
    store.write(end_batch, older, stamp("ann", ""))
    assert due(join(store, resume=True)) == [3]


@pytest.mark.parametrize("order", [1, -1])
def test_a_file_with_a_hidden_secret_is_not_taken_for_another(store, order):
    first, second = ("Order 4711", "Order [redacted]")[::order]
    finished(store, "passes", "fails", who=[first, "bo"])
    with refused("PROGRAM_CONFLICT"):
        join(store, second, "bo")
    assert due(join(store, second, "cy")) == [2, 3]


def test_rows_cannot_be_named_in_a_file_that_was_sorted(store):
    finished(store, "passes", "fails")
    with refused("PROGRAM_CONFLICT"):
        join(store, "bo", "ann", only={3})


def test_erased_rows_keep_their_state_and_do_not_hold_up_the_batch(store):
    batch = join(store, "ann", "bo").batch.id
    do_row(store, batch, 2, "passes")
    assert erase(store, before=datetime.now(UTC)).rows == 2
    with refused("PROGRAM_CONFLICT"):
        join(store, "ann", "bo")
    assert join(store, resume=True)[1:4] == ((), ((2, 2),), ((3, 3),))
    store.write(end_batch, batch, stamp("ann", ""))
    assert states(store, batch) == [("done", "yes"), ("not begun", "no")]
    assert store.read(list_batches, "note", Paging())[0].status == "ended"


def test_a_program_is_failing_until_the_failed_row_of_its_last_batch_has_passed(store):
    batch = finished(store, "fails", "passes")
    assert store.programs()[0].health == "failing"
    join(store, resume=True)
    do_row(store, batch, 2, "passes")
    assert store.programs()[0].health == "passing"


def test_a_long_batch_has_every_row_once(store):
    round = join(store, *map(str, range(1_203)))
    pages = [store.read(page_of_rows, round.batch.id, first) for first in (0, 502, 1_002, 1_205)]
    assert [row.number for page in pages for row in page] == due(round) == list(range(2, 1_205))


def test_verify_refuses_a_row_that_started_twice(local):
    local.add(program())
    batch = join(local, "ann").batch.id
    local.write(start_row, batch, 2, "first")
    again = StartEntry(
        type="start", at=stamp("a", "")["at"], rules=5, batch=batch, row=2, run_id="b"
    )
    local.write(lambda ledger: ledger.append(again))
    with refused("STORE_VERIFY_FAILED"):
        local.verify()


def test_an_upgrade_moves_the_tables_of_schema_0005_into_the_ledger(new_location):
    location = new_location()
    database = Database(location)
    migrate(database, "0005")
    database.revision, at = "0005", "2026-05-01T08:00:00.000Z"
    rows = [
        (2, {"who": "ann"}, "killed", 1),
        (3, {"who": "bo"}, "taken", 0),
        (4, None, "erased", 1),
        (5, {"who": "https://notes.example/?token=tulip"}, None, 0),
    ]
    with writing(database) as ledger:
        add_version(ledger, program(), None, stamp("ann", ""))
        run = ledger.connection.exec_driver_sql
        run(f"""INSERT INTO batches VALUES ('b1', 'note', '{at}', 'ann', 0, '["ann"]')""")
        for number, values, run_id, wrote in rows:
            key = f"'{json.dumps([1, values])}'" if values else "NULL"
            taken = f"'{run_id}', '{at}'" if run_id else "NULL, NULL"
            run(f"INSERT INTO batch_rows VALUES ('b1', {number}, {key}, {taken}, {wrote})")
    database.close()

    with Repository(location, upgrade=True) as store:
        assert store.verify() == store.export("bag")
        assert states(store, "b1") == [("unknown", "yes"), ("not begun", "no")] * 2
        values = [row.values_in_words for row in store.read(page_of_rows, "b1", 0)]
        assert values == ["who=ann", "who=bo", "erased", "who=https://notes.example/?token="]
        assert due(join(store, resume=True)) == [3, 5]
    with Repository(new_location()) as restored:
        assert restored.restore("bag")


def test_an_upgraded_batch_knows_its_file_although_its_rows_omit_defaults(new_location):
    location = new_location()
    database = Database(location)
    migrate(database, "0005")
    database.revision, at = "0005", "2026-05-01T08:00:00.000Z"
    link = "https://notes.example/?token=tulip"
    with writing(database) as ledger:
        definition = program(params={"who": {}, "note": {"default": ""}})
        add_version(ledger, definition, None, stamp("ann", ""))
        run = ledger.connection.exec_driver_sql
        run(f"""INSERT INTO batches VALUES ('b1', 'note', '{at}', 'ann', 0, '["ann"]')""")
        sent, waiting = (json.dumps([1, {"who": who}]) for who in ("ann", link))
        run(f"INSERT INTO batch_rows VALUES ('b1', 2, '{sent}', 'killed', '{at}', 1)")
        run(f"INSERT INTO batch_rows VALUES ('b1', 3, '{waiting}', NULL, NULL, 0)")
    database.close()

    Path("rows.csv").write_text(f"who,note\nann,\n{link},\n")
    with Repository(location, upgrade=True) as store:
        batch = RowBatch(store, "note", RunOptions(), RowSelection(path=Path("rows.csv")), {})
        assert batch.batch.id == "b1"
        assert [batch.values_of(row) for row in batch.due_rows()] == [{"who": link, "note": ""}]
        store.verify()


def test_a_corrected_file_does_not_send_the_other_rows_again(store):
    first = finished(store, "passes", "fails", who=("ann", "bx"))
    for who, fate in (("by", "fails"), ("bo", "passes")):
        batch = join(store, "ann", who, only={3}).batch.id
        do_row(store, batch, 3, fate)
        store.write(end_batch, batch, stamp("ann", ""))
        with refused("PROGRAM_CONFLICT") as caught:
            join(store, "ann", who)
        assert first in caught.value.message

    resumed = RowBatch(store, "note", RunOptions(), RowSelection(resume=True), {})
    with contextlib.closing(ResultsFile(Path("out.csv"), store, resumed)) as results:
        results.write()
    run_id = store.read(page_of_rows, first, 0)[0].run_id
    line = f"ann,2,not run,unknown,{run_id},The batch {first} has sent"
    assert line in Path("out.csv").read_text()


@pytest.mark.parametrize("fate", ["writes", "is killed"])
@pytest.mark.parametrize("is_erased", [False, True])
def test_any_row_that_has_not_passed_may_be_corrected(store, fate, is_erased):
    first = finished(store, "passes", fate, who=("ann", "bx"))
    if is_erased:
        erase(store, containing="ann")
    batch = join(store, "ann", "bo", only={3}).batch.id
    do_row(store, batch, 3, "passes")
    store.write(end_batch, batch, stamp("ann", ""))
    with refused("PROGRAM_CONFLICT") as caught:
        join(store, "ann", "bo")
    assert first in caught.value.message


def test_a_trial_of_other_rows_is_no_correction(store):
    finished(store, "passes", "fails")
    batch = join(store, "cy", "di", only={3}).batch.id
    do_row(store, batch, 3, "passes")
    store.write(end_batch, batch, stamp("ann", ""))
    assert due(join(store, "cy", "di")) == [2]


def ended(store, round, **fates):
    for row in store.read(page_of_rows, round.batch.id, 0):
        if row.number in due(round):
            do_row(store, round.batch.id, row.number, fates.get(row.stored.values["who"], "passes"))
    store.write(end_batch, round.batch.id, stamp("ann", ""))


@pytest.mark.parametrize("between", [False, True])
@pytest.mark.parametrize(
    ("file", "sent", "rest"),
    [
        (["ann", "bo", "cy"], "2-3", "4"),
        (["bo", "cy"], "2", "3"),
        (["di", "ann", "cx", "bo", "ed"], "3,5", "2,4,6"),
    ],
)
def test_a_changed_file_does_not_repeat_the_sent_rows_of_a_failed_batch(
    store, between, file, sent, rest
):
    ended(store, join(store, "ann", "bo", "cx"), bo="writes", cx="fails")
    if between:
        ended(store, join(store, "zoe"))
    batches = store.read(list_batches, None, Paging())
    with refused("PROGRAM_CONFLICT") as caught:
        join(store, *file)
    assert (
        f"already: {sent}. To run only the others, pass `--only-rows {rest}`"
        in caught.value.message
    )
    assert store.read(list_batches, None, Paging()) == batches


def test_rows_may_come_again_once_a_batch_has_passed_them_at_once(store):
    ended(store, join(store, "ann", "bx"), bx="fails")
    ended(store, join(store, "ann", "bo", restart=True))
    assert due(join(store, "ann", "bo", "cy")) == [2, 3, 4]


def test_a_restarted_batch_is_resumed_without_another_question(store):
    ended(store, join(store, "ann", "bx"), bx="fails")
    join(store, "bo", "ann", restart=True)
    assert due(join(store, resume=True)) == [2, 3]


def test_the_first_file_does_not_repeat_a_row_that_its_correction_sent(store):
    ended(store, join(store, "ann", "bx", "cy"), bx="fails", cy="fails")
    ended(store, join(store, "ann", "bo", "cy", only={3, 4}))
    with refused("PROGRAM_CONFLICT") as caught:
        join(store, "ann", "bx", "cy", resume=True)
    assert "already: 4." in caught.value.message


def test_named_rows_of_a_changed_file_are_not_sent_again_without_restart(store):
    ended(store, join(store, "ax", "bo", "cx"), ax="fails", cx="fails")
    with refused("PROGRAM_CONFLICT") as caught:
        join(store, "bo", "cy", only={2})
    assert "`--restart --only-rows 2`" in caught.value.message
    assert due(join(store, "bo", "cy", only={2}, restart=True)) == [2]


def test_a_row_that_a_restart_made_new_work_is_not_taken_for_last_months(store):
    ended(store, join(store, "bo", "ax"), ax="fails")
    ended(store, join(store, "ann", "bo", restart=True), bo="fails")
    with refused("PROGRAM_CONFLICT") as caught:
        join(store, "ann", "bo", "cy")
    assert "already: 2. To run only the others, pass `--only-rows 3-4`" in caught.value.message


def test_no_rows_are_suggested_once_a_sent_row_was_erased(store):
    ended(store, join(store, "annika", "bo", "cx", "dx"), cx="fails", dx="fails")
    erase(store, containing="annika")
    with refused("PROGRAM_CONFLICT") as caught:
        join(store, "annika", "bo", "cy")
    assert "erased. Name the rows to run" in caught.value.message
    assert due(join(store, "annika", "bo", "cy", only={4})) == [4]


def round_of(store, text):
    Path("rows.csv").write_text(text)
    return RowBatch(store, "note", RunOptions(), RowSelection(path=Path("rows.csv")), {}).round


def test_an_added_column_does_not_make_sent_rows_new(store):
    store.add(program(params={"who": {"default": ""}, "memo": {"default": ""}}))
    ended(store, round_of(store, "who\nann\nbx"), bx="fails")
    with refused("PROGRAM_CONFLICT") as caught:
        round_of(store, "who,memo\nann,\nbo,late")
    assert "already: 2." in caught.value.message


def test_a_number_that_a_spreadsheet_has_saved_again_is_the_same_row(store):
    store.add(program(params={"who": {"default": ""}}))
    ended(store, round_of(store, "who\n10.50\n007\nbx"), bx="fails")
    with refused("PROGRAM_CONFLICT") as caught:
        round_of(store, "who\n10.5\n7\n105")
    assert "already: 2-3. To run only the others, pass `--only-rows 4`" in caught.value.message
