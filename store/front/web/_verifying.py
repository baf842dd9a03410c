"""Verifying a store in a process of its own, so that pages stay quick meanwhile."""

import json
import subprocess
import sys
import threading
from typing import NamedTuple

from store.program import Code, timestamp
from store.repository import Repository, Verified, verified_in_words


class Verification(NamedTuple):
    sound: bool
    message: str
    at: str


class Verifier:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._one_at_a_time = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def verify(self) -> Verification | None:
        """None if it could not tell, as when the database is out of reach."""
        with self._one_at_a_time:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "store", "verify", "--json"],
                env=self._repository.environment(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            answer = json.loads(self._process.communicate()[0] or "{}")
        if answer.get("ok"):
            verified = Verified(answer["records"])
            verified.erased_repairs = answer["erased_repairs"]
            return Verification(True, verified_in_words(verified), timestamp())
        error = answer.get("error", {})
        if shows_damage(error.get("code", "")):
            return Verification(False, error["message"], timestamp())
        return None

    def stop(self) -> None:
        if self._process:
            self._process.kill()


def shows_damage(code: str) -> bool:
    return code in (Code.STORE_VERIFY_FAILED, Code.STORE_DAMAGED)
