"""Versions, runs, repairs, the ledger and bags. The only SQL."""
