"""Serve I Hate Money with one project on loopback: python serve.py PORT RELEASE"""

import os
import sys
from pathlib import Path

settings = Path("settings.cfg").resolve()
settings.write_text(
    f"SQLALCHEMY_DATABASE_URI = 'sqlite:///{Path.cwd()}/data.db'\n"
    "SECRET_KEY = 'only for a trial'\n"
    "MAIL_SUPPRESS_SEND = True\n"
    "SESSION_COOKIE_SECURE = False\n"
    "PASSWORD_HASH_METHOD = 'pbkdf2:sha256:1000'\n"
    "RATELIMIT_ENABLED = False\n"
)
os.environ["IHATEMONEY_SETTINGS_FILE_PATH"] = str(settings)

from ihatemoney.currency_convertor import CurrencyConverter  # noqa: E402
from ihatemoney.run import create_app  # noqa: E402

# It would ask a public service for these.
CurrencyConverter.get_rates = lambda self: {"USD": 1, "EUR": 0.9, "XXX": 1}
app = create_app()
client = app.test_client()


def post(path, **fields):
    answer = client.post(f"/api/projects{path}", data=fields, auth=("flat", "mossy-kettle-4"))
    assert answer.status_code == 201, answer.data


post("", name="Flat", id="flat", password="mossy-kettle-4", contact_email="flat@example.com")
for member in ("North", "South", "East", "West"):
    post("/flat/members", name=member)
for day, what in enumerate(("Soap", "Bulbs", "Rice"), 1):
    bill = {"date": f"2021-03-0{day}", "what": what, "amount": 6 * day, "bill_type": "Expense"}
    post("/flat/bills", payer=1, payed_for=[1, 2], **bill)
app.run("127.0.0.1", int(sys.argv[1]))
