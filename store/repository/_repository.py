"""The repository as users see it. Each method is one transaction over a plain function."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Concatenate, Literal, ParamSpec, Self, TypeVar

from store.program import (
    Code,
    Failure,
    Fingerprint,
    Program,
    ProgramError,
    Report,
    RunRecord,
    Status,
    new_run_id,
    report_from,
    timestamp,
    writing_to,
)
from store.repository import _reviews
from store.repository._commit import archive_run
from store.repository._reporter import RunReporter
from store.repository._reports import assert_same_run, record_from
from store.repository.archive import _proofs
from store.repository.archive._bag import load_bag, write_bag
from store.repository.archive._checkpoint import kept_checkpoint
from store.repository.archive._erasure import Choice, Erased, ErasureSearch, erase_found
from store.repository.archive._proofs import checkpoint_of
from store.repository.archive._pruning import prune
from store.repository.archive._verify import Progress, Verified, verify
from store.repository.database._database import Database
from store.repository.database._queue import QueueTables
from store.repository.database._schema import make_current, revision_of
from store.repository.database._tables import REVISIONS
from store.repository.database._wiping import is_unfinished, wipe
from store.repository.history import _audit
from store.repository.history._health import overview
from store.repository.history._listings import (
    Paging,
    in_period,
    list_changed_expects,
    list_repairs,
    list_runs,
    list_versions,
    run_of_repair,
)
from store.repository.history._past import Start, start_of
from store.repository.history._runs import find_stored, get_run
from store.repository.history._waiting import waiting
from store.repository.ledger._admission import Stamp, admitted_record, conflict, stamp
from store.repository.ledger._blobs import find_picture
from store.repository.ledger._entries import Retirement
from store.repository.ledger._ledger import PAGE, Ledger, reading, writing
from store.repository.ledger._versions import (
    add_version,
    roll_back,
    version_as_of,
    version_of,
    view_of,
)
from store.repository.ledger._views import Health, Repair, Run, Summary, Unstable, Version
from store.rules import assert_only_targets, unverifiable

P = ParamSpec("P")
T = TypeVar("T")


class Repository:
    """A store of programs and their history, in a SQLite file or on a PostgreSQL server.

    The location defaults to $STORE_DB, then to store.db. One object may serve several threads.
    Lists come oldest first. `limit` keeps the newest, or with `after` the oldest; `before` and
    `after` are ids, for paging.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        create: bool = True,
        upgrade: bool = False,
    ) -> None:
        self._db = Database(location)
        self.location: str = self._db.label
        self.file: Path | None = self._db.path
        self.backup: Path | None = None
        self._has_written = False  # before its first write, it finishes an erasure that broke off
        try:
            revision = revision_of(self._db)
            self._db.revision = revision or ""
            if not revision and not create and (self._db.path or not upgrade):
                raise ProgramError(
                    Code.STORE_MISSING,
                    f"There is no store at {self.location}. Check --db and STORE_DB, or make one "
                    "with `store add`, `store record` or `store import`.",
                )
            if upgrade or not revision:
                self._make_current(asked=upgrade)
        except BaseException:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.fold_wal()
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read(
        self, query: Callable[Concatenate[Ledger, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run one of this package's queries in one snapshot. For the product's own packages."""
        with self._reading() as ledger:
            return query(ledger, *args, **kwargs)

    def write(
        self, change: Callable[Concatenate[Ledger, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """As `read`, for a change. All of it is stored, or nothing."""
        with self._writing() as ledger:
            return change(ledger, *args, **kwargs)

    def start(self, name: str, version: int | None = None) -> Start:
        """Return what a run starts from. Raise now if the run could not be stored afterwards."""
        self._make_current()
        return self.read(start_of, name, version)

    def erase(self, choice: Choice, by: Stamp | None) -> Erased:
        """Do the database's part of `store.erase`. With no `by`, only say what would be erased."""
        for run_id in choice.run_ids:
            self.get_run(run_id)  # raises for an id that is mistyped
        search = ErasureSearch(choice)
        if not by:
            plan = self.read(erase_found, search, None)
            return plan.copy_with(unfinished=is_unfinished(self._db))
        self.read(search.go_on)
        erased = self.write(erase_found, search, by)
        wipe(self._db)
        return erased

    def environment(self) -> dict[str, str]:
        """Return the environment with which a child process opens this same store."""
        return {**os.environ, "STORE_DB": self._db.address}

    def job_queue(self, library_schema: str) -> QueueTables:
        """Return the tables of the workers' queue, and create them if they are missing."""
        return QueueTables(self._db, library_schema)

    def add(
        self,
        program: Program,
        *,
        reason: str = "",
        actor: str | None = None,
        base: int | None = None,
    ) -> Version:
        """Store a new program, or an edit of one. An unchanged definition makes no new version.

        With `base`, the head must still be that version (0 for a program that must be new).
        """
        with self._writing() as ledger:
            return add_version(ledger, program, base, stamp(actor, reason))

    def rollback(
        self, name: str, to: int | None = None, *, reason: str = "", actor: str | None = None
    ) -> Version:
        """Make an earlier definition the head again, as a new version. By default the last one."""
        with self._writing() as ledger:
            return roll_back(ledger, name, to, stamp(actor, reason))

    def retire(
        self, name: str, *, undo: bool = False, reason: str = "", actor: str | None = None
    ) -> None:
        """Stop a program from running and changing. Its history stays."""
        with self._writing() as ledger:
            head, by = version_of(ledger, name), stamp(actor, reason)
            if head.retired == undo:
                ledger.append(
                    Retirement(
                        type="retirement", program=head.entry.program, retired=not undo, **by
                    )
                )

    def archive(
        self,
        record: RunRecord,
        *,
        fingerprints: Mapping[int, Fingerprint] | None = None,
        pictures: Iterable[bytes] = (),
    ) -> Run:
        """Store any run, passed or failed, and commit what it earned. A run id is stored once."""
        record = admitted_record(record)
        with self._writing() as ledger:
            return archive_run(ledger, record, fingerprints or {}, pictures)

    def begin_run(
        self,
        name: str,
        *,
        params: Mapping[str, str] | None = None,
        executor: str = "external",
        run_id: str | None = None,
        review: bool = False,
        reason: str = "",
        actor: str | None = None,
    ) -> RunReporter:
        """Report a run of the head that you execute yourself. Use the result in a `with` block.

        Secrets come from the environment. Raises now if the run could not start, or be stored.
        """
        self._make_current()
        head, by = self.read(version_of, name), stamp(actor, reason)
        head.assert_active()
        if run_id and self.read(find_stored, run_id):
            raise conflict(
                f"A run with the id '{run_id}' is stored already. Give this one another."
            )
        header = {"program": head.entry.program, "version": head.entry.version, "steps": ()}
        header |= {"executor": executor, "run_id": run_id or new_run_id(), "review": review}
        return RunReporter(
            head.definition,
            report_from(header | {"params": params, "started": timestamp()}),
            record_of=lambda report, secrets: self.read(record_from, report, by, secrets),
            store=self.archive_reported,
        )

    def submit(self, report: Report, *, reason: str = "", actor: str | None = None) -> Run:
        """Store the run that a report tells of, and commit what it earned.

        An incomplete report raises, and stores nothing. The same `run_id` is stored once.
        """
        record = self.read(record_from, report_from(report), stamp(actor, reason))
        return self.archive_reported(record)

    def archive_reported(self, record: RunRecord) -> Run:
        """The second half of `submit`, for the product's own packages."""
        stored = self.archive(record)
        assert_same_run(stored, record)
        return stored

    def commit_repair(self, candidate: Program, record: RunRecord) -> Run:
        """As `archive`, but check the run against this candidate, and raise on a refusal.

        The result's `archive` is committed, held, conflict, or unchanged for a duplicate. What the
        rules refuse is kept as history, and raises `ProgramError`.
        """
        record = admitted_record(record)
        base = self.get(record.program, record.base_version).definition
        try:
            assert_only_targets(base, candidate)
        except ProgramError as error:
            refused = (a.copy_with(refusal=Failure.of(error)) for a in record.repairs)
            self.archive(record.copy_with(repairs=tuple(refused)))
            raise
        if record.edited or candidate.digest != record.candidate_digest:
            raise unverifiable("it is bound to another candidate")
        run = self.archive(record)
        if run.record.copy_with(rules=record.rules) != record:
            raise unverifiable("another run is already stored under its id")
        if run.refusal:
            raise run.refusal.as_error()
        if record.task != "passed" or not record.repairs:
            raise unverifiable("it has no repair after which the whole task passed")
        return run

    def held(self, name: str | None = None) -> list[Run]:
        """The runs that wait for review. Of those with the same change, only the latest."""
        with self._reading() as ledger:
            name = name and version_of(ledger, name).entry.program
            return [entry.latest for entry in waiting(ledger, name)]

    def approve(
        self, repair_id: int | str, *, reason: str = "", actor: str | None = None
    ) -> Version:
        """Commit what a held run changed, if the rules and the head still allow it.

        It takes the id of one of its repairs, or of the run. Held runs with the same base and
        candidate become duplicates.
        """
        with self._writing() as ledger:
            return _reviews.approve(ledger, repair_id, stamp(actor, reason))

    def reject(
        self,
        repair_id: int | str,
        *,
        steps: Collection[int] = (),
        reason: str = "",
        actor: str | None = None,
    ) -> Run:
        """Reject what a held run changed, and any other held run that makes one of those changes.

        None of the changes is tried on its step again, until an edit gives the step another target.
        With `steps`, which are indexes, only the repairs of those steps are blocked.
        """
        with self._writing() as ledger:
            return _reviews.reject(ledger, repair_id, stamp(actor, reason), set(steps))

    def get(
        self, name: str, version: int | None = None, *, as_of: datetime | None = None
    ) -> Version:
        """A version of a program: the head, the given one, or the one that was head at a time."""
        with self._reading() as ledger:
            found = (
                version_as_of(ledger, name, as_of) if as_of else version_of(ledger, name, version)
            )
            return view_of(ledger, found.seq, found.entry, found.content)

    def history(
        self,
        name: str | None = None,
        *,
        changes_expect: bool = False,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int | None = None,
        before: int | None = None,
        after: int | None = None,
    ) -> list[Version]:
        """The versions of a program, or of all; optionally only those that changed an expect."""
        with self._reading() as ledger:
            listing = list_changed_expects if changes_expect else list_versions
            return listing(ledger, name, Paging(limit, before, after), *in_period(since, until))

    def programs(
        self,
        *,
        search: str = "",
        health: Health | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> list[Summary]:
        """Programs by name, with their health. `after` is a name, for paging."""
        with self._reading() as ledger:
            return overview(ledger, search, health, after, limit)[1]

    def runs(
        self,
        name: str | None = None,
        *,
        task: Literal["passed", "failed"] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int | None = None,
        before: int | None = None,
        after: int | None = None,
    ) -> list[Run]:
        with self._reading() as ledger:
            return list_runs(ledger, name, Paging(limit, before, after), task, since, until)

    def get_run(self, run_id: str) -> Run:
        with self._reading() as ledger:
            return get_run(ledger, run_id)

    def repairs(
        self,
        name: str | None = None,
        *,
        status: Status | None = None,
        proposer: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int | None = None,
        before: int | None = None,
        after: int | None = None,
    ) -> list[Repair]:
        """Every proposal and learned wait, whatever became of it."""
        with self._reading() as ledger:
            paging = Paging(limit, before, after)
            return list_repairs(ledger, name, paging, status, proposer, since, until)

    def get_repair(self, id: int) -> Repair:
        with self._reading() as ledger:
            return next(each for each in run_of_repair(ledger, id).repairs if each.id == id)

    def picture(self, digest: str) -> bytes | None:
        """A PNG that a run names; None once it was pruned or erased."""
        with self._reading() as ledger:
            return find_picture(ledger.connection, digest)

    def blame(self, name: str, version: int | None = None) -> list[Version]:
        """For each step of a version, by default the head, the version that last changed it."""
        with self._reading() as ledger:
            return _audit.blame(ledger, name, version)

    def unstable(
        self, name: str | None = None, *, at_least: int = 2, limit: int = PAGE
    ) -> list[Unstable]:
        """Steps that keep being repaired, the most repaired first."""
        with self._reading() as ledger:
            return _audit.unstable(ledger, name, at_least, limit)

    def verify(
        self,
        *,
        checkpoint: str | None = None,
        public_key: bytes | None = None,
        progress: Progress | None = None,
    ) -> Verified:
        """Check the whole history, and return how many records it has.

        Raises `ProgramError` (STORE_VERIFY_FAILED) naming the first bad record.
        """
        with self._reading() as ledger:
            return verify(ledger, kept_checkpoint(checkpoint, public_key), progress)

    def checkpoint(self, *, private_key: bytes | None = None, origin: str | None = None) -> str:
        """The ledger's size and root as a C2SP checkpoint, signed if a PEM key is given."""
        with self._reading() as ledger:
            return checkpoint_of(ledger, origin).note(private_key)

    def prove(
        self, id: int | None = None, *, checkpoint: str | None = None, since: str | None = None
    ) -> str:
        """A JSON proof that record `id` is in the log, or that the log extends checkpoint `since`.

        It leads to `checkpoint`, or else to the ledger as it is now.
        """
        with self._reading() as ledger:
            proof = _proofs.prove(ledger, id, checkpoint, since)
        return proof.model_dump_json(indent=2, exclude_none=True) + "\n"

    def export(self, folder: str | os.PathLike[str], *, progress: Progress | None = None) -> int:
        """Verify the history and write it as a BagIt bag. Returns how many records it has."""
        path = Path(folder)
        with writing_to(path), self._reading() as ledger:
            if path.exists() and any(path.iterdir()):
                raise ProgramError(Code.INVALID, f"{path} is not empty. Name a new folder.")
            verify(ledger, None, progress)
            write_bag(ledger, path, progress)
            return ledger.size

    def restore(
        self,
        folder: str | os.PathLike[str],
        *,
        checkpoint: str | None = None,
        public_key: bytes | None = None,
        progress: Progress | None = None,
    ) -> Verified:
        """Fill this empty store from a bag: all of it, verified, or nothing."""
        kept = kept_checkpoint(checkpoint, public_key)
        with self._writing() as ledger:
            if ledger.size:
                message = f"{self.location} has a history. Restore into a new store."
                raise ProgramError(Code.STORE_NOT_EMPTY, message)
            load_bag(ledger, Path(folder), progress)
            if not self._db.path:  # otherwise the planner still treats the tables as empty
                ledger.connection.exec_driver_sql("ANALYZE")
            return verify(ledger, kept, progress)

    def prune(self, before: datetime, *, reason: str = "", actor: str | None = None) -> int:
        """Drop the pictures of runs from before a time, except held ones. Returns how many."""
        with self._writing() as ledger:
            return prune(ledger, before, stamp(actor, reason))

    def _reading(self) -> contextlib.AbstractContextManager[Ledger]:
        return reading(self._db)

    def _writing(self) -> contextlib.AbstractContextManager[Ledger]:
        self._make_current()
        return writing(self._db)

    def _make_current(self, *, asked: bool = False) -> None:
        if self._db.revision != REVISIONS[-1]:
            self.backup = make_current(self._db, asked=asked) or self.backup
            self._db.revision = REVISIONS[-1]
        if not self._has_written:
            self._has_written = True
            with contextlib.suppress(ProgramError):  # `store erase` says why it cannot be done
                wipe(self._db, patience=0)


def verify_bag(
    folder: str | os.PathLike[str],
    *,
    checkpoint: str | None = None,
    public_key: bytes | None = None,
    progress: Progress | None = None,
) -> Verified:
    """Check a bag as `Repository.verify` checks a store. It works in a temporary file."""
    with tempfile.TemporaryDirectory() as scratch, Repository(Path(scratch, "bag.db")) as store:
        return store.restore(
            folder, checkpoint=checkpoint, public_key=public_key, progress=progress
        )
