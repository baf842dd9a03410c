"""Reading runs, repairs and decisions out of the ledger."""
