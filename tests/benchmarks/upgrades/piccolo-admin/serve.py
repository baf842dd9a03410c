"""Serve Piccolo Admin over two tables on loopback: python serve.py PORT RELEASE"""

import sys

import uvicorn
from piccolo.apps.user.tables import BaseUser
from piccolo.columns import Boolean, Integer, Varchar
from piccolo.engine.sqlite import SQLiteEngine
from piccolo.table import Table
from piccolo_admin.endpoints import create_admin
from piccolo_api.session_auth.tables import SessionsBase

DB = SQLiteEngine("harbour.sqlite")


class User(BaseUser, tablename="keeper", db=DB):
    pass


class Sessions(SessionsBase, db=DB):
    pass


class Boat(Table, db=DB):
    name = Varchar()
    berth = Integer()
    insured = Boolean()


class Buoy(Table, db=DB):
    name = Varchar()


for table in (User, Sessions, Boat, Buoy):
    table.create_table().run_sync()
keeper = User(username="keeper", password="salt-marsh-7", admin=True, active=True)
keeper.save().run_sync()
for berth, name in enumerate(("Heron", "Curlew", "Wreck", "Dunlin"), 11):
    Boat(name=name, berth=berth).save().run_sync()
for name in ("North", "South", "Adrift"):
    Buoy(name=name).save().run_sync()
app = create_admin([Boat, Buoy], auth_table=User, session_table=Sessions, production=False)
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]))
