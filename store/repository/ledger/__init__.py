"""The append-only records, their Merkle tree, and the versions that they hold."""
