import base64
import hashlib
import json

import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from store import verify_proof
from store.repository.ledger import _merkle as merkle
from tests.builders import fill_with_a_past, program, refused, repair


def tree_hash(leaves):
    """The recursive definition of the tree, which shares nothing with the product's."""
    if len(leaves) < 2:
        return hashlib.sha256(b"".join(b"\0" + leaf for leaf in leaves)).digest()
    split = max(2**n for n in range(20) if 2**n < len(leaves))
    return hashlib.sha256(b"\1" + tree_hash(leaves[:split]) + tree_hash(leaves[split:])).digest()


def key_pair():
    key = Ed25519PrivateKey.generate()
    return (
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()),
        key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo),
    )


@pytest.mark.parametrize("size", [1, 2, 3, 6, 7, 8, 13, 33])
def test_roots_and_proofs_agree_with_the_definition(size):
    leaves, frontier = [bytes([n]) for n in range(size)], merkle.Frontier()
    stored = [frontier.append(leaf) for leaf in leaves]
    root, wrong = tree_hash(leaves), bytes(32)

    def subtree(level, last):
        return stored[last][32 * level : 32 * level + 32]

    assert frontier.root() == root
    for index, leaf in enumerate(map(merkle.leaf_hash, leaves)):
        path = merkle.inclusion_path(index, size, subtree)
        assert merkle.proves_inclusion(leaf, index, size, path, root)
        assert not merkle.proves_inclusion(leaf, index + 1, size, path, root)
        assert not merkle.proves_inclusion(wrong, index, size, path, root)
        old, path = (
            tree_hash(leaves[: index + 1]),
            merkle.consistency_path(index + 1, size, subtree),
        )
        assert merkle.proves_consistency(index + 1, old, size, root, path)
        assert not merkle.proves_consistency(index + 1, wrong, size, root, path)
        assert not merkle.proves_consistency(index + 1, old, size, root, [*path, wrong])


def test_a_signed_checkpoint_is_a_c2sp_note(repository):
    repository.add(program())
    private, public = key_pair()
    note = repository.checkpoint(private_key=private, origin="example.com/log")
    body, _, line = note.partition("\n\n")
    dash, name, encoded = line.split()
    signature, key = base64.b64decode(encoded), pem.load_pem_public_key(public)
    assert (dash, name, body.split("\n")[:2]) == ("—", "example.com/log", [name, "1"])
    key_id = hashlib.sha256(b"example.com/log\n\1" + key.public_bytes_raw()).digest()[:4]
    assert signature[:4] == key_id
    key.verify(signature[4:], f"{body}\n".encode())
    assert repository.verify(checkpoint=note.replace("\n", "\r\n"), public_key=public) == 1
    for text, signer in (
        (note, key_pair()[1]),
        (body, public),
        (note.replace("\n1\n", "\n0\n"), public),
    ):
        with refused("STORE_VERIFY_FAILED"):
            repository.verify(checkpoint=text, public_key=signer)
    with refused("PROGRAM_INVALID"):
        repository.checkpoint(private_key=public)


def test_a_proof_is_checked_with_no_database(repository):
    fill_with_a_past(repository)
    kept = repository.checkpoint()
    repair(repository, "Later")
    proof = repository.prove(first := repository.repairs()[0].id, checkpoint=kept)
    assert verify_proof(proof, checkpoint=kept).startswith(f"Record {first} is in the log")
    assert "extends" in verify_proof(repository.prove(since=kept), checkpoint=kept)
    forged = json.loads(proof)
    forged["record"] = forged["record"].replace("committed", "refused")
    for text, against in ((json.dumps(forged), kept), (proof, repository.checkpoint())):
        with refused("STORE_VERIFY_FAILED"):
            verify_proof(text, checkpoint=against)
    with refused("PROGRAM_UNKNOWN"):
        repository.prove(1000)
