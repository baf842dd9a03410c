"""The definition, its digest, the guard and the run record. No I/O."""
