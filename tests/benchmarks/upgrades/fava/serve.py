"""Serve Fava with a small ledger on loopback: python serve.py PORT RELEASE"""

import os
import sys
from pathlib import Path

LEDGER = """
option "title" "Harbour"
option "operating_currency" "EUR"

2020-01-01 open Assets:Bank EUR
2020-01-01 open Income:Fees EUR
2020-01-01 open Expenses:Paint EUR

2020-02-01 * "Ferry" "Mooring fee"
  Assets:Bank  900 EUR
  Income:Fees

2021-03-01 * "Chandler" "Red paint" #upkeep
  Expenses:Paint  40 EUR
  Assets:Bank

2021-04-01 * "Chandler" "Green paint" #upkeep
  Expenses:Paint  25 EUR
  Assets:Bank
"""

Path("ledger.beancount").write_text(LEDGER)
command = str(Path(sys.executable).with_name("fava"))
os.execv(command, [command, "--host", "127.0.0.1", "--port", sys.argv[1], "ledger.beancount"])
