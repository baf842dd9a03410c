"""Programs and run records, as someone with an executor of their own would make them."""

import contextlib
from datetime import UTC, datetime
from pathlib import Path

import pytest

from store import (
    Element,
    Fingerprint,
    Program,
    ProgramError,
    RunRecord,
    Target,
    erase,
    patch_target,
)
from store.program._definition import conditions_of, scope_of
from store.program._model import digest_of, new_salt
from store.repository import (
    BatchRequest,
    GivenRows,
    RowValues,
    end_batch,
    join_batch,
    stamp,
    start_row,
)

SITE = "https://notes.example"
FORMATS = Path(__file__).parent / "repository" / "formats"
DONE = [{"text": "Done"}]


def button(name, **fields):
    return {"role": "button", "name": name, **fields}


def click(name, **fields):
    return {"action": "click", "target": button(name), **fields}


def fill(name, value, **fields):
    return {"action": "fill", "target": {"role": "textbox", "name": name}, "value": value, **fields}


def program(*steps, name="note", **fields):
    steps = [{"action": "goto", "url": "{{site}}/"}, *(steps or [click("Save", expect=DONE)])]
    fields["params"] = {"site": {"default": SITE}} | fields.get("params", {})
    return Program.model_validate({"name": name, "steps": steps, **fields})


def repaired(base, version=1, to="Save changes", index=1, attempt=None, **facts):
    """A candidate with one target renamed, and the record of a run that verified it."""
    old = base.steps[index].target
    new = to if isinstance(to, Target) else old.model_copy(update={"name": to})
    candidate = base.with_step(index, patch_target(base.steps[index], new))
    params = {k: p.default for k, p in base.params.items() if not p.secret} | facts.pop(
        "params", {}
    )
    scope = scope_of(base, params)
    checks = [
        {"step_index": at, "condition": each, "held": True} for at, each in conditions_of(base)
    ]
    evidence = {
        "step_index": index,
        "proposer": "test",
        "old_target": old,
        "new_target": new,
        "element": {"role": new.role, "name": new.name, "url": scope[0] + "/"},
        "matches": 1,
        "before": [check | {"held": False} for check in checks],
    }
    steps = [
        {"step_index": i, "status": "passed", "dispatched": True} for i in range(len(base.steps))
    ]
    whole = {
        "task": "passed",
        "candidate_digest": candidate.digest,
        "steps": steps,
        "checks": checks,
    }
    whole |= {"params": params, "scope": scope, "repairs": [evidence | (attempt or {})]}
    return candidate, RunRecord.of(base, version, **whole | facts)


def repair(repository, to, name="note", picture=None, **facts):
    head = repository.get(name)
    attempt = facts.pop("attempt", picture and {"picture_before": digest_of(picture)})
    record = repaired(head.definition, head.version, to, attempt=attempt, **facts)[1]
    prints = {
        1: Fingerprint(
            element=Element(role="button", name=record.repairs[0].new_target.name),
            has_a_name_of_its_own=True,
        )
    }
    return repository.archive(record, fingerprints=prints, pictures=[picture] if picture else [])


def join(repository, *customers, name="note", **request):
    """Give a batch's command, with a file of these customers if there are any."""
    rows = {
        number: RowValues(salt=new_salt(), key=digest_of(who.encode()), values={"who": who})
        for number, who in enumerate(customers, 2)
    }
    file = GivenRows(("who",), ",", rows) if rows else None
    asked = BatchRequest(program=name, file=file, **request)
    return repository.write(join_batch, asked, stamp("tester", ""))


def do_row(repository, batch, number, fate, name="note"):
    """`fate` is passes, fails, logs in (and fails), writes (and fails) or is killed."""
    head = repository.get(name)
    whole = repaired(head.definition, head.version)[1]
    writes = [] if fate == "fails" else [{"step_index": 1, "login": fate == "logs in"}]
    facts = {"steps": whole.steps, "checks": whole.checks, "task": "passed"}
    facts = facts if fate == "passes" else {"task": "failed"}
    record = RunRecord.of(head.definition, head.version, row=number, writes=writes, **facts)
    repository.write(start_row, batch, number, record.run_id)
    if fate != "is killed":
        repository.archive(record)


def fill_with_a_past(repository):
    """Every kind of record, and every status that one writer can bring about."""
    repository.add(program(), reason="first", actor="tester")
    repository.add(program(name="다른 작업"))
    batch = join(repository, "Ann", name="다른 작업").batch.id
    do_row(repository, batch, 2, "passes", name="다른 작업")
    repository.write(end_batch, batch, stamp("tester", ""))
    repair(repository, "Save changes", picture=b"old picture")
    repository.prune(datetime(2999, 1, 1, tzinfo=UTC))
    repository.reject(repair(repository, "Store", review=True).repairs[0].id, reason="wrong")
    repository.approve(repair(repository, "Save note", review=True).repairs[0].id)
    failed = repair(repository, "Keep", task="failed", picture=b"erased picture")
    erase(
        repository,
        runs=[failed.record.run_id, repository.runs("note")[0].record.run_id],
        reason="asked",
    )
    repair(repository, "Store")
    repository.rollback("note", 2)
    repository.add(program(click("Save", expect=[{"text": "Saved"}])), reason="=SUM(A1)")
    repair(repository, "Save it")
    twins = [repair(repository, "Save here", review=True).repairs[0].id for _ in range(2)]
    repair(repository, "Save there", review=True)
    repository.approve(twins[0])
    repair(repository, "Save it", attempt={"known": True})
    head = repository.get("note")
    edited = head.definition.copy_with(description="mended")
    mended = repaired(edited, head.version, "Save now", base_digest=head.digest, edited=edited)
    repository.archive(mended[1])
    repair(repository, "Save later", review=True, picture=b"new picture")
    repository.retire("다른 작업")


@contextlib.contextmanager
def refused(code):
    with pytest.raises(ProgramError) as caught:
        yield caught
    assert caught.value.code == code, caught.value
