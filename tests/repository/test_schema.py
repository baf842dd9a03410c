import contextlib
import re
import resource
import shutil
import sqlite3
import threading
from functools import partial
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from store import Repository, verify_bag
from store.repository import Paging, list_batches
from store.repository.database._database import Database
from store.repository.database._schema import migrate
from store.repository.database._tables import REVISIONS, metadata
from tests.builders import FORMATS, join, program, refused, repair
from tests.repository.test_tampering import everything_shown


def test_the_models_and_the_migrations_agree(repository):
    with repository._db.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_store_and_a_bag_of_each_format_open_whole(revision, repository):
    """The files were written by the release that introduced the format. Never write them again."""
    folder = FORMATS / revision
    kept = (folder / "checkpoint.txt").read_text(encoding="utf-8")
    shutil.copy(folder / "store.sqlite", "old.db")
    shutil.unpack_archive(folder / "bag.tar.gz")
    size = int(kept.split()[1])
    with Repository("old.db") as store:
        assert store.verify(checkpoint=kept) == verify_bag("bag", checkpoint=kept) == size
        assert repository.restore("bag", checkpoint=kept) == size
        assert everything_shown(store) == everything_shown(repository)
        assert all(each.definition.digest == each.digest for each in store.history())
        assert repair(store, "Still grows").archive == "committed"
        moved = 3 * (revision == "0005")  # the records of the batch that its tables had
        assert store.verify(checkpoint=kept) == size + moved + 3


def test_a_database_that_is_too_new_is_refused_untouched(new_location):
    location = new_location()
    with Repository(location) as store, store._db.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    before = {file: file.read_bytes() for file in Path().glob("*.db*")}
    with refused("STORE_TOO_NEW"):
        Repository(location, upgrade=True)
    assert {file: file.read_bytes() for file in Path().glob("*.db*")} == before


def test_a_foreign_database_is_refused_untouched():
    with contextlib.closing(sqlite3.connect("other.db")) as connection:
        connection.execute("CREATE TABLE users (name)")
    Path("text.db").write_text("not a database, " * 100)
    for file in (Path("other.db"), Path("text.db")):
        before = file.read_bytes()
        with refused("STORE_FOREIGN"):
            Repository(file)
        assert file.read_bytes() == before


def test_first_use_from_several_threads_at_once(new_location):
    location = new_location()

    def use(name):
        with Repository(location) as store:
            store.add(program(name=name))

    threads = [threading.Thread(target=use, args=[name]) for name in "abcd"]
    for act in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            act(thread)
    with Repository(location) as store:
        assert store.verify() == 4


def test_an_older_sqlite_file_is_backed_up_and_then_upgraded(command):
    shutil.copy(FORMATS / REVISIONS[0] / "store.sqlite", "store.db")
    backup = command.json("upgrade")["backup"]
    for file, revision in ((backup, REVISIONS[0]), ("store.db", REVISIONS[-1])):
        with contextlib.closing(sqlite3.connect(file)) as connection:
            assert connection.execute("SELECT * FROM alembic_version").fetchall() == [(revision,)]
            assert connection.execute("SELECT count(*) FROM records").fetchone()[0] > 20
    assert command.json("upgrade")["backup"] is None


def test_an_older_server_is_upgraded_only_on_request(server):
    url = server.new_database()
    database = Database(url)
    migrate(database, REVISIONS[0])
    database.close()
    with Repository(url) as store, refused("STORE_TOO_OLD"):
        assert store.verify() == 0
        store.add(program())
    with Repository(url, upgrade=True) as store:
        assert store.add(program()).version == 1


def test_after_an_upgrade_a_writer_still_writes_and_an_auditor_only_reads(server):
    """The grants are those of the manual."""
    url = server.new_database()
    database = Database(url)
    migrate(database, REVISIONS[2])
    database.close()
    manual = (Path(__file__).parents[2] / "docs/teams.md").read_text(encoding="utf-8")
    with server.connect(url.rpartition("/")[2]) as owner:
        owner.execute("CREATE ROLE writer LOGIN; CREATE ROLE auditor LOGIN")
        owner.execute(re.search(r"```sql\n(.*?)```", manual, re.DOTALL)[1])
    Repository(url, upgrade=True).close()

    with Repository(url.replace("store@", "writer@")) as store:
        store.add(program())
        join(store, "ann")
        store.retire("note")
    with Repository(url.replace("store@", "auditor@")) as store:
        assert (store.verify(), len(store.read(list_batches, None, Paging()))) == (5, 1)
        with refused("STORE_NOT_ALLOWED"):
            store.retire("note", undo=True)


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_the_backup_of_an_upgrade_is_whole_and_as_private_as_the_store(mode):
    shutil.copy(FORMATS / "0002" / "store.sqlite", "old.db")
    Path("old.db").chmod(mode)
    with Repository("old.db", upgrade=True) as store, Repository(store.backup) as backup:
        assert store.backup.stat().st_mode & 0o777 == mode
        assert backup.verify() == store.verify()


def test_a_backup_that_does_not_fit_leaves_no_file_and_no_upgrade(command):
    shutil.copy(FORMATS / "0002" / "store.sqlite", "old.db")
    old = Path("old.db").read_bytes()
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (len(old) // 2,) * 2)
    done = command("upgrade", "--db", "old.db", status=2, preexec_fn=limit)
    assert "its backup could not be written" in done.stderr
    assert (Path("old.db").read_bytes(), list(Path().glob("*backup*"))) == (old, [])
