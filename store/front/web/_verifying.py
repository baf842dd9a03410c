"""Verifying a store in a process of its own, so that pages stay quick meanwhile."""

import json
import subprocess
import sys
import threading
from typing import Literal, NamedTuple

from store.program import Code, ProgramError, timestamp
from store.repository import (
    LedgerSnapshot,
    Repository,
    Verified,
    snapshot_of,
    still_has,
    verified_in_words,
)

_REPLACED = "Its history is not the one that was verified before: it was cut short or replaced."


class Verification(NamedTuple):
    """The result of verifying the store as it was at `snapshot`.

    The state `grown` means that the store has only gained records since then.
    """

    state: Literal["verified", "grown", "unverified", "failed"]
    message: str = ""
    at: str = ""
    snapshot: LedgerSnapshot | None = None

    @classmethod
    def failed(cls, message: str) -> "Verification":
        return cls("failed", message, timestamp())


NOT_YET = Verification("unverified", "This store is not verified yet.")


def as_of_now(last: Verification, repository: Repository) -> Verification:
    """Return the last result, downgraded if the store has changed since it was verified."""
    if last.state != "verified" or not (then := last.snapshot):
        return last
    try:
        now = repository.read(snapshot_of)
        if not repository.read(still_has, then):
            return Verification.failed(_REPLACED)
    except ProgramError:
        return Verification("unverified", "This store cannot be read, so it is not verified.")

    if now == then:
        return last
    is_the_same_file = [each[0] for each in now.files[:1]] == [each[0] for each in then.files[:1]]
    if now.size > then.size and is_the_same_file:
        return last._replace(state="grown")
    return Verification("unverified", "This store's file has changed, and is not verified yet.")


class Verifier:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._one_at_a_time = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._last_verified: LedgerSnapshot | None = None

    def verify(self) -> Verification:
        with self._one_at_a_time:
            try:
                return self._verify()
            except ProgramError as error:
                message = error.message.replace(self._repository.location, "this store")
                if shows_damage(error.code):
                    return Verification.failed(message)
                return Verification("unverified", f"This store could not be verified. {message}")

    def _verify(self) -> Verification:
        store = self._repository
        snapshot = store.read(snapshot_of)  # first, so that a later change does not count as seen
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "store", "verify", "--json"],
            env=store.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        answer = json.loads(self._process.communicate()[0] or "{}")
        if not answer.get("ok"):
            error = answer.get("error", {})
            code = error.get("code", Code.STORE_UNAVAILABLE)
            raise ProgramError(code, error.get("message", "The verifier gave no answer."))
        if self._last_verified and not store.read(still_has, self._last_verified):
            return Verification.failed(_REPLACED)

        self._last_verified = snapshot
        verified = Verified(answer["records"])
        verified.erased_repairs = answer["erased_repairs"]
        return Verification("verified", verified_in_words(verified), timestamp(), snapshot)

    def stop(self) -> None:
        if self._process:
            self._process.kill()


def shows_damage(code: str) -> bool:
    return code in (Code.STORE_VERIFY_FAILED, Code.STORE_DAMAGED)
