"""Checkpoints (C2SP tlog-checkpoint and signed-note), and proofs that need no database."""

import base64
import hashlib
import re
from typing import Any, NamedTuple

from pydantic import ValidationError

from store.program import Code, Count, Model, ProgramError
from store.repository.ledger._merkle import (
    Frontier,
    leaf_hash,
    proves_consistency,
    proves_inclusion,
)

_BODY = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,15})\n([A-Za-z0-9+/]{43}=)\n(?:[^\n]+\n)*")
_SIGNATURE = re.compile(
    r"^— (\S+) ((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?)$", re.M
)


def unverified(cause: str) -> ProgramError:
    return ProgramError(Code.STORE_VERIFY_FAILED, cause.rstrip(".") + ".")


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes

    def note(self, private_key: bytes | None = None) -> str:
        """The checkpoint's text, signed if a PEM key is given."""
        if not re.fullmatch(r"[^\s+]+", self.origin) or not self.origin.isprintable():
            raise ProgramError(Code.INVALID, "An origin has no spaces and no plus sign.")
        body = f"{self.origin}\n{self.size}\n{b64(self.root)}\n"
        if private_key is None:
            return body
        key = _load_key(private_key, private=True)
        signature = _key_id(self.origin, key.public_key()) + key.sign(body.encode())
        return f"{body}\n— {self.origin} {b64(signature)}\n"

    def assert_root(self, root: bytes) -> None:
        if root != self.root:
            raise unverified(
                f"The first {self.size} records are not those of the checkpoint: the log was "
                "rewritten, or this is another store"
            )

    def assert_reached(self, size: int) -> None:
        if size < self.size:
            raise unverified(
                f"Record {size} is missing: the checkpoint covers {self.size} records, so the log "
                "was cut short, or this is another store"
            )
        if self.size == 0:
            self.assert_root(Frontier().root())


def read_checkpoint(note: str, public_key: bytes | None = None) -> Checkpoint:
    """Parse a checkpoint. With a PEM public key, that key must have signed it."""
    from cryptography.exceptions import InvalidSignature

    note = note.removeprefix("\ufeff").replace("\r\n", "\n").rstrip("\n") + "\n"
    body = _BODY.match(note)
    if not body:
        raise ProgramError(Code.INVALID, "That is not a checkpoint. `store checkpoint` writes one.")
    if public_key is not None:
        key = _load_key(public_key, private=False)
        signed = [(name, base64.b64decode(s)) for name, s in _SIGNATURE.findall(note[body.end() :])]
        ours = [signature[4:] for name, signature in signed if signature[:4] == _key_id(name, key)]
        try:
            for signature in ours or [b""]:
                key.verify(signature, body[0].encode())
        except InvalidSignature:
            raise unverified("The checkpoint is not signed by that key, or was altered") from None
    return Checkpoint(body[1], int(body[2]), base64.b64decode(body[3]))


def kept_checkpoint(note: str | None, public_key: bytes | None) -> Checkpoint | None:
    if note is None and public_key is not None:
        raise ProgramError(Code.INVALID, "A public key checks a checkpoint. Give one too.")
    return None if note is None else read_checkpoint(note, public_key)


class Proof(Model):
    """A proof that the log of `checkpoint` has `record` at `index`, or extends that of `since`."""

    checkpoint: str
    path: tuple[str, ...]
    index: Count | None = None
    record: str | None = None
    since: str | None = None


def verify_proof(
    proof: str | bytes, *, checkpoint: str | None = None, public_key: bytes | None = None
) -> str:
    """Check a proof from `Repository.prove`, and say what it shows.

    A proof names its own checkpoint, so it is only worth something against one that you kept, or
    against the key that signed it.
    """
    try:
        parsed = Proof.model_validate_json(proof)
        path = [base64.b64decode(each, validate=True) for each in parsed.path]
    except (ValidationError, ValueError):
        raise ProgramError(Code.INVALID, "That is not a proof from `store prove`.") from None
    new = read_checkpoint(parsed.checkpoint, None if checkpoint else public_key)
    old = read_checkpoint(parsed.since) if parsed.since else new
    if checkpoint and read_checkpoint(checkpoint, public_key)[1:] not in (old[1:], new[1:]):
        raise unverified(
            "The proof is for another checkpoint; make it with `store prove --checkpoint`"
        )
    if parsed.since and proves_consistency(old.size, old.root, new.size, new.root, path):
        return f"The log of {new.size} records extends the log of {old.size}."
    if not parsed.since and parsed.index is not None and parsed.record is not None:
        leaf = leaf_hash(parsed.record.encode())
        if proves_inclusion(leaf, parsed.index, new.size, path, new.root):
            return f"Record {parsed.index} is in the log of {new.size} records."
    raise unverified("The proof does not lead to the checkpoint's root")


def b64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _key_id(name: str, public_key: Any) -> bytes:
    return hashlib.sha256(name.encode() + b"\n\x01" + public_key.public_bytes_raw()).digest()[:4]


def _load_key(pem: bytes, *, private: bool) -> Any:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric import ed25519
    from cryptography.hazmat.primitives.serialization import (
        load_pem_private_key,
        load_pem_public_key,
    )

    try:
        key = load_pem_private_key(pem, None) if private else load_pem_public_key(pem)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ed25519.Ed25519PrivateKey | ed25519.Ed25519PublicKey):
        command = "genpkey -algorithm ed25519" if private else "pkey -pubout -in PRIVATE.pem"
        raise ProgramError(
            Code.INVALID,
            f"That is not an unencrypted Ed25519 {'private' if private else 'public'} key in PEM "
            f"form. `openssl {command}` makes one.",
        )
    return key
