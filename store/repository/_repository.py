"""The repository as users see it, with the audit questions that span several versions."""

from sqlalchemy import func, select

from store.program._diff import align
from store.program._steps import Step
from store.program._target import Target
from store.repository._custody import Custody
from store.repository._entries import RepairEntry
from store.repository._ledger import PAGE, parse, records_of
from store.repository._lookups import version_of
from store.repository._tables import repairs
from store.repository._views import Unstable, Version


class Repository(Custody):
    """A store of programs and their history, in a SQLite file or at a PostgreSQL URL.

    The location defaults to $STORE_DB, then to store.db. One object may serve several threads.
    """

    def blame(self, name: str, version: int | None = None) -> list[Version]:
        """For each step of a version, by default the head, the version that last changed it."""
        newer = self.get(name, version)
        steps: tuple[Step, ...] = newer.definition.steps
        # A step's index in `newer`, and its place in the result.
        open_steps = {index: index for index in range(len(steps))}
        found: dict[int, Version] = {}
        while open_steps and newer.version > 1:
            older = self.get(name, newer.version - 1)
            kept = {
                new: old
                for old, new in align(older.definition.steps, newer.definition.steps)
                if old is not None
                and new is not None
                and older.definition.steps[old] == newer.definition.steps[new]
            }
            found |= {place: newer for index, place in open_steps.items() if index not in kept}
            open_steps = {
                kept[index]: place for index, place in open_steps.items() if index in kept
            }
            newer = older
        return [found.get(index, newer) for index in range(len(steps))]

    def unstable(
        self, name: str | None = None, *, at_least: int = 2, limit: int = PAGE
    ) -> list[Unstable]:
        """Steps that keep being repaired, the most repaired first."""
        r = repairs.c
        committed = [r.status == "committed", *([r.program == name] if name else [])]
        groups = (
            select(r.program, r.step_index)
            .where(*committed)
            .group_by(r.program, r.step_index)
            .having(func.count() >= at_least)
            .order_by(func.count().desc(), r.program, r.step_index)
            .limit(limit)
        )
        of_step = records_of(repairs).order_by(r.seq)
        result = []
        with self._db.query() as session:
            if name:
                version_of(session, name)
            for program, index in session.all(groups):
                query = of_step.where(*committed, r.program == program, r.step_index == index)
                attempts = [parse(RepairEntry, *row).repair for row in session.all(query)]
                seen: dict[Target, None] = {}
                flips = 0
                for attempt in attempts:
                    seen[attempt.old_target] = None
                    flips += attempt.new_target in seen
                    seen[attempt.new_target or attempt.old_target] = None
                counts = {"repairs": len(attempts), "flips": flips}
                result.append(
                    Unstable(program=program, step_index=index, targets=tuple(seen), **counts)
                )
        return result
