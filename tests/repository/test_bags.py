import base64
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import bagit
import jsonschema
import pytest
import rfc8785

from store import Repository, verify_bag
from store.program._model import digest_of
from tests.builders import fill_with_a_past, program, refused, repair
from tests.repository.test_proofs import key_pair, tree_hash
from tests.repository.test_tampering import everything_shown

RECORDS = Path("bag/data/records/000000000000.jsonl")


@pytest.fixture
def exported(local):
    fill_with_a_past(local)
    local.export("bag")
    return local


def test_a_restored_store_is_the_same_store(local, repository, monkeypatch):
    monkeypatch.setattr("store.repository.archive._bag._RECORDS_PER_FILE", 4)
    fill_with_a_past(exported := local)
    exported.export("bag")
    assert repository.restore("bag") == exported.verify()
    assert everything_shown(repository) == everything_shown(exported)
    repository.export("again")
    manifests = (Path(each, "manifest-sha256.txt").read_text() for each in ("bag", "again"))
    assert next(manifests) == next(manifests)
    assert repair(repository, "Goes on").archive == "committed"
    with refused("STORE_NOT_EMPTY"):
        repository.restore("bag")


def test_a_bag_can_be_checked_without_our_code(exported):
    bagit.Bag("bag").validate()
    lines = RECORDS.read_bytes().splitlines()
    assert base64.b64encode(tree_hash(lines)).decode() == exported.checkpoint().split()[2]
    files = {"record": lines}
    for kind, folder in (("definition", "definitions"), ("fingerprints", "fingerprints")):
        named = [json.loads(line) for line in first(folder).read_bytes().splitlines()]
        files[kind] = [rfc8785.dumps(each["value"]) for each in named]
        assert list(map(digest_of, files[kind])) == [each["digest"] for each in named]
    for kind, documents in files.items():
        schema = json.loads(Path(f"bag/data/schemas/{kind}.json").read_text())
        assert documents
        for document in documents:
            jsonschema.Draft202012Validator(schema).validate(json.loads(document))


def test_a_bag_is_verified_against_a_signed_checkpoint(exported):
    private, public = key_pair()
    kept = {"checkpoint": exported.checkpoint(private_key=private), "public_key": public}
    assert verify_bag("bag", **kept) == exported.verify()
    exported.add(program(name="later"))
    with refused("STORE_VERIFY_FAILED"):
        verify_bag("bag", checkpoint=exported.checkpoint())


def first(folder):
    return min(Path("bag/data", folder).rglob("*.*"))


def rewrite(folder, change):
    first(folder).write_bytes(change(first(folder).read_bytes()))


DAMAGE = {
    "a changed record": lambda: RECORDS.write_bytes(RECORDS.read_bytes().replace(b"first", b"1st")),
    "a lost record": lambda: RECORDS.write_bytes(RECORDS.read_bytes().partition(b"\n")[2]),
    "a repeated record": lambda: RECORDS.write_bytes(RECORDS.read_bytes() * 2),
    "a changed definition": lambda: rewrite("definitions", lambda b: b.replace(b"Done", b"Do")),
    "a stray definition": lambda: rewrite("definitions", lambda b: b * 2),
    "a lost definition": lambda: first("definitions").unlink(),
    "a lost picture": lambda: first("pictures").unlink(),
    "no records": lambda: shutil.rmtree(RECORDS.parent),
}


@pytest.mark.parametrize("resealed", [False, True])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_bag_is_refused_and_leaves_the_store_empty(exported, damage, resealed):
    DAMAGE[damage]()
    if resealed:
        bagit.Bag("bag").save(manifests=True)
    with Repository("new.db") as store:
        with refused("STORE_VERIFY_FAILED"):
            store.restore("bag")
        assert store.verify() == 0


@pytest.mark.parametrize("line", ["00  data/../../store.db", "00  /etc/hostname", "nonsense"])
def test_a_manifest_cannot_name_a_file_outside_the_bag(exported, line):
    Path("bag/tagmanifest-sha256.txt").unlink()
    Path("bag/manifest-sha256.txt").write_text(line)
    with refused("STORE_VERIFY_FAILED") as caught:
        verify_bag("bag")
    assert "bad line" in caught.value.message


def test_export_never_writes_over_anything(exported):
    with refused("PROGRAM_INVALID"):
        exported.export("bag")


def test_pruning_keeps_digests_and_the_pictures_of_held_repairs(repository):
    repository.add(program())
    repair(repository, "Save changes", picture=b"committed")
    repair(repository, "Store", picture=b"held", review=True)
    assert repository.prune(datetime(2000, 1, 1, tzinfo=UTC)) == 0
    assert repository.prune(datetime(2999, 1, 1, tzinfo=UTC)) == 1
    digests = [each.picture_before for each in repository.repairs()]
    assert digests == [digest_of(b"committed"), digest_of(b"held")]
    assert list(map(repository.picture, digests)) == [None, b"held"]
    assert repository.verify() == 7
