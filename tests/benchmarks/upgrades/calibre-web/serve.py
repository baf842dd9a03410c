"""Serve Calibre-Web with a small library on loopback: python serve.py PORT RELEASE

The data lies in the working folder. Books are in library/metadata.db, and their files beside it.
Users, shelves and read marks are in app.db. To list it:

    sqlite3 library/metadata.db "select id, title, author_sort, path from books;
        select book, name from books_tags_link join tags on tags.id = tag; select * from data"
    sqlite3 app.db "select * from user; select id, name, is_public from shelf;
        select shelf, book_id from book_shelf_link; select book_id, read_status from book_read_link;
        select book_id, is_archived from archived_book; select * from downloads"
"""

import os
import sqlite3
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path
from uuid import UUID

from werkzeug.security import generate_password_hash

BOOKS = {
    "Tide Tables": "Ada Marsh",
    "Knots and Splices": "Ben Reed",
    "Harbour Lihgts": "Cora Finch",
    "Coastal Birds": "Ada Marsh",
    "Outdated Almanac": "Dan Holt",
    "Weather Lore": "Ben Reed",
}
SHELVES = ("Holiday", "Leftovers")
ALL_RIGHTS = 0b1_1101_1111  # every role but "anonymous"
DAY = "2020-01-01 00:00:00.000000"
# Each of these commands creates app.db with its defaults, and exits.
CREATE_SETTINGS = {
    "old": [sys.executable, "-c", "import calibreweb, os; os._exit(0)"],
    "new": [Path(sys.executable).with_name("cps"), "-s", "admin:First-Start-1"],
}
# Calibre makes a library, and Calibre-Web only opens one. These are the tables that it reads.
TABLES = {
    "library_id": "uuid",
    "books": "title collate nocase, sort, author_sort, timestamp, pubdate, series_index default 1,"
    " last_modified, path, has_cover default 0, uuid, isbn default '', flags default 1",
    "authors": "name collate nocase, sort, link default ''",
    "tags": "name collate nocase",
    "series": "name collate nocase, sort",
    "publishers": "name collate nocase, sort",
    "ratings": "rating integer",
    "languages": "lang_code",
    "comments": "book integer, text",
    "identifiers": "book integer, type, val",
    "data": "book integer, format, uncompressed_size, name",
    "metadata_dirtied": "book integer",
    "custom_columns": "label, name, datatype, mark_for_delete, editable, display, is_multiple,"
    " normalized",
    "books_authors_link": "book integer, author integer",
    "books_tags_link": "book integer, tag integer",
    "books_series_link": "book integer, series integer",
    "books_publishers_link": "book integer, publisher integer",
    "books_ratings_link": "book integer, rating integer",
    "books_languages_link": "book integer, lang_code integer",
}


def insert(database, table, **row):
    marks = ", ".join("?" * len(row))
    database.execute(f"insert into {table} ({', '.join(row)}) values ({marks})", [*row.values()])


def fill_library():
    Path("library").mkdir()
    database = sqlite3.connect("library/metadata.db")
    for table, columns in TABLES.items():
        database.execute(f"create table {table} (id integer primary key, {columns})")
    insert(database, "library_id", uuid=str(UUID(int=0)))
    authors = {name: ", ".join(reversed(name.split())) for name in BOOKS.values()}
    for name, sort in authors.items():
        insert(database, "authors", name=name, sort=sort)
    for book, (title, author) in enumerate(BOOKS.items(), 1):
        path, file = f"{author}/{title} ({book})", f"{title} - {author}"
        Path("library", path).mkdir(parents=True)
        size = Path("library", path, f"{file}.txt").write_text(f"{title}, by {author}.\n")
        names = {"title": title, "sort": title, "author_sort": authors[author]}
        dates = dict.fromkeys(("timestamp", "pubdate", "last_modified"), DAY)
        insert(database, "books", path=path, uuid=str(UUID(int=book)), **names, **dates)
        insert(database, "books_authors_link", book=book, author=[*authors].index(author) + 1)
        insert(database, "data", book=book, format="TXT", uncompressed_size=size, name=file)
    database.commit()


def fill_settings():
    Path("gdrive.db").touch()  # the old release fails to migrate the one that it would create
    subprocess.run(CREATE_SETTINGS[sys.argv[2]], check=True)
    database = sqlite3.connect("app.db")
    login = [generate_password_hash("salt-marsh-7", "pbkdf2:sha256:1000"), ALL_RIGHTS]
    database.execute("update user set password = ?, role = ? where id = 1", login)
    place = [str(Path("library").resolve()), int(sys.argv[1])]
    database.execute("update settings set config_calibre_dir = ?, config_port = ?", place)
    database.execute("update settings set config_random_books = 0")
    if sys.argv[2] == "new":  # the tasks log in more often than its limit allows
        database.execute("update settings set config_ratelimiter = 0")
    for number, name in enumerate(SHELVES, 1):
        more = {"uuid": str(UUID(int=number)), "created": DAY, "last_modified": DAY}
        insert(database, "shelf", name=name, is_public=0, user_id=1, **more)
    database.commit()


def refuse_other_hosts(event, arguments):
    """No setting turns off its update check or its search for metadata."""
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        raise OSError("This trial stays on loopback.")


os.environ |= dict.fromkeys(("HOME", "CALIBRE_DBPATH", "CACHE_DIR"), str(Path.cwd()))
fill_library()
fill_settings()
sys.addaudithook(refuse_other_hosts)
sys.argv = ["cps", "-i", "127.0.0.1"]
entry_points(group="console_scripts")["cps"].load()()
