"""On PostgreSQL, a colleague's role keeps its kind of rights on tables that are made later."""

import contextlib
from collections.abc import Iterator

from sqlalchemy import Connection, inspect, text

# Each role's rights on the table of records, which every schema has. The role 0 is PUBLIC.
_RIGHTS = text("""
    SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
           bool_or(privilege_type = 'INSERT')
    FROM pg_class, aclexplode(relacl)
    WHERE oid = to_regclass('records') AND grantee <> relowner
        AND privilege_type IN ('SELECT', 'INSERT')
    GROUP BY grantee
""")
_OWNER = text("SELECT relowner::regrole::text FROM pg_class WHERE oid = to_regclass('records')")


@contextlib.contextmanager
def keeping_grants(connection: Connection) -> Iterator[None]:
    """Give each role the rights on tables made in the block that it has on `records`."""
    before = set(inspect(connection).get_table_names())
    yield
    run = connection.execution_options(no_parameters=True).exec_driver_sql
    for table in sorted(set(inspect(connection).get_table_names()) - before) if before else ():
        run(f"ALTER TABLE {table} OWNER TO {connection.scalar(_OWNER)}")
        for role, writes in roles_of(connection).items():
            rights = "SELECT, INSERT, UPDATE, DELETE" if writes else "SELECT"
            run(f"GRANT {rights} ON {table} TO {role}")


def roles_of(connection: Connection) -> dict[str, bool]:
    """Each role that was given rights on the store, and whether it may write."""
    return {row[0]: row[1] for row in connection.execute(_RIGHTS)}


def share_schema(connection: Connection, schema: str, roles: dict[str, bool]) -> None:
    run = connection.execution_options(no_parameters=True).exec_driver_sql
    for role, writes in roles.items():
        rights = "SELECT, INSERT, UPDATE, DELETE" if writes else "SELECT"
        run(f"GRANT USAGE ON SCHEMA {schema} TO {role}")
        run(f"GRANT {rights} ON ALL TABLES IN SCHEMA {schema} TO {role}")
        if writes:
            run(f"GRANT USAGE ON ALL SEQUENCES IN SCHEMA {schema} TO {role}")
