"""Alembic's environment, installed as `store.migrations`."""
