"""Every way in which people name a PostgreSQL server."""

from pathlib import Path
from urllib.parse import quote

from hypothesis import given
from hypothesis import strategies as st

from store import ProgramError, Repository
from store.repository.database._location import read_location
from store.run._journal import journal_folder
from tests import postgres
from tests.builders import fill_with_a_past, program, refused


def spellings(server, url):
    name, port = url.rpartition("/")[2], server.port
    return [
        url,
        f"host=127.0.0.1 port={port} dbname={name} user=store password='a b'",
        f"postgres://store:p@ss/w#rd@localhost:{port}/{name}?application_name=a@b",
        f"postgresql+psycopg://store@/{name}?host={server.folder}&port={port}",
        f"postgresql://store@{quote(str(server.folder), safe='')}:1,127.0.0.1:{port}/{name}",
    ]


def test_every_spelling_opens_the_same_store_and_finds_the_same_journals(server):
    folders = set()
    for location in spellings(server, server.new_database()):
        with Repository(location) as store:
            assert store.add(program()).id == 0
            folders.add(journal_folder(store))
    assert len(folders) == 1
    assert not list(Path().iterdir())


@given(
    st.lists(
        st.sampled_from(["Zq", "@", "/", "#", "?", ":", "%", " ", "=", "&", "[", "'"]), max_size=6
    )
)
def test_no_part_of_a_password_is_in_a_label_or_an_error(parts):
    password = "Zq" + "".join(parts) + "Zq"
    for text in (f"postgresql://app:{password}@db:5432/x", f"user=app password={password}"):
        try:
            location = read_location(text)
        except ProgramError as error:
            assert "Zq" not in str(error)
        else:
            rest = {key: value for key, value in location.settings.items() if key != "password"}
            assert location.path is None
            assert "Zq" not in location.label + str(rest)


def test_a_pooler_in_transaction_mode_works_and_the_queue_says_that_it_cannot(server, command):
    with postgres.pooled(server, server.new_database()) as url:
        with Repository(url) as first, Repository(url) as second:
            fill_with_a_past(first)
            assert second.verify() == first.verify() > 20
        assert "direct connection" in command("jobs", "--db", url, status=2).stderr


def test_an_empty_database_is_no_store_to_read(server):
    url = server.new_database()
    for _ in range(2):
        with refused("STORE_MISSING"):
            Repository(url, create=False)
