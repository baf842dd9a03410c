"""Commands that prove, export, restore and maintain the archive."""

from pathlib import Path
from typing import Any

import click

from store.front.cli import _options as options
from store.front.cli._options import FILE, FOLDER, open_store, write_file
from store.front.cli._output import progress_bar, report, when
from store.front.cli._runs import warn_of_old_batches
from store.program import Code, ProgramError, writing_to

_against = options.several(
    click.option(
        "--checkpoint",
        type=FILE,
        help="Check the history against this file from `store checkpoint`.",
    ),
    click.option(
        "--public-key",
        type=FILE,
        help="The Ed25519 public key (PEM) that must have signed the checkpoint.",
    ),
)


@click.command()
@_against
@click.option("--bag", type=FOLDER, help="Verify a folder from `store export`. Needs no database.")
@click.option("--proof", type=FILE, help="Verify a file from `store prove`. Needs no database.")
@click.option(
    "--timestamp-ca",
    type=FILE,
    help="Check the checkpoint's .tsr file with this timestamp authority's certificate (PEM).",
)
@options.reports
def verify(
    checkpoint: Path | None,
    public_key: Path | None,
    bag: Path | None,
    proof: Path | None,
    timestamp_ca: Path | None,
    as_json: bool,
) -> None:
    """Check that the history was not altered, and that every repair kept the rules."""
    from store.repository import verified_in_words, verify_bag, verify_proof

    kept: dict[str, Any] = {"checkpoint": _text(checkpoint), "public_key": _bytes(public_key)}
    stamped = _time_of(checkpoint, timestamp_ca) if timestamp_ca else None
    seen = f" The authority saw the checkpoint at {when(stamped)} UTC." if stamped else ""
    if proof:
        text = verify_proof(_text(proof) or "", **kept) + seen
        if not (checkpoint or public_key):
            text += " That is by the proof's own checkpoint; pass --checkpoint or --public-key."
        report(as_json, {"ok": True, "shows": text, "timestamp": stamped}, text)
        return
    with progress_bar("Verifying") as progress:
        kept["progress"] = progress
        size = verify_bag(bag, **kept) if bag else open_store().verify(**kept)
    limit = "Only a checkpoint can show that no record was cut or rebuilt."
    text = f"{verified_in_words(size)} {'They match the checkpoint.' if checkpoint else limit}"
    facts = {"records": size, "erased_repairs": size.erased_repairs, "timestamp": stamped}
    report(as_json, {"ok": True, **facts}, text + seen)


def _time_of(checkpoint: Path | None, certificates: Path) -> str:
    from store.files.formats import read_bytes
    from store.program import timestamp
    from store.repository import time_of

    if not checkpoint:
        raise click.UsageError("--timestamp-ca needs --checkpoint.")
    token = read_bytes(_token_file(checkpoint))
    return timestamp(time_of(read_bytes(checkpoint), token, read_bytes(certificates)))


def _token_file(checkpoint: Path) -> Path:
    return checkpoint.with_name(f"{checkpoint.name}.tsr")


@click.command("checkpoint")
@click.option("--out", type=FILE, help="The file to write. Default: standard output.")
@click.option("--key", type=FILE, help="Sign with this Ed25519 private key (PEM).")
@click.option("--origin", help="The log's name, such as example.com/store.")
@click.option(
    "--timestamp",
    metavar="URL",
    help="Get a timestamp for it from this RFC 3161 authority, and write that to FILE.tsr.",
)
@options.reports
def write_checkpoint(
    out: Path | None, key: Path | None, origin: str | None, timestamp: str | None, as_json: bool
) -> None:
    """Write the ledger's size and root hash, to verify the history against later.

    Keep the file where the store's owner cannot change it.
    """
    from store.repository import b64, read_checkpoint, timestamp_for

    if timestamp and not out:
        raise click.UsageError("--timestamp needs --out.")
    note = open_store().checkpoint(private_key=_bytes(key), origin=origin)
    name, size, root = read_checkpoint(note)
    token = timestamp_for(note.encode(), timestamp) if timestamp else None
    if out:
        write_file(out, note)
    text = f"Wrote a checkpoint of {size:,} records to {out}." if out else note.rstrip("\n")
    if out and token:
        with writing_to(_token_file(out)):
            _token_file(out).write_bytes(token)
        text += f" Its timestamp is in {_token_file(out)}."
    report(as_json, {"origin": name, "size": size, "root": b64(root), "signed": bool(key)}, text)


@click.command()
@click.argument("record", type=int, required=False)
@click.option("--checkpoint", type=FILE, help="Prove against this checkpoint, not today's ledger.")
@click.option(
    "--since", type=FILE, help="Prove instead that the log extends this older checkpoint."
)
@click.option("--out", type=FILE, help="The file to write. Default: standard output.")
@options.reports
def prove(
    record: int | None, checkpoint: Path | None, since: Path | None, out: Path | None, as_json: bool
) -> None:
    """Prove that a record is in the ledger. RECORD is the `id` of a version, run or repair."""
    proof = open_store().prove(record, checkpoint=_text(checkpoint), since=_text(since))
    if out:
        write_file(out, proof)
        report(as_json, {"out": str(out)}, f"Wrote {out}. `store verify --proof {out}` checks it.")
    else:
        click.echo(proof, nl=False)


@click.command()
@click.argument("folder", type=FOLDER, metavar="DIR")
@options.reports
def export(folder: Path, as_json: bool) -> None:
    """Write the whole archive as a BagIt bag of plain JSON."""
    repository = open_store()
    warn_of_old_batches(repository)
    with progress_bar("Exporting") as progress:
        size = repository.export(folder, progress=progress)
    report(as_json, {"records": size}, f"Exported {size:,} records to {folder}.")


@click.command()
@click.argument("folder", type=FOLDER, metavar="DIR")
@_against
@options.reports
def restore(folder: Path, checkpoint: Path | None, public_key: Path | None, as_json: bool) -> None:
    """Rebuild an empty store from a folder that `store export` wrote."""
    kept: dict[str, Any] = {"checkpoint": _text(checkpoint), "public_key": _bytes(public_key)}
    with progress_bar("Restoring") as progress:
        size = open_store(create=True).restore(folder, progress=progress, **kept)
    report(as_json, {"records": size}, f"Restored and verified {size:,} records.")


@click.command()
@options.reports
def upgrade(as_json: bool) -> None:
    """Bring the database's schema up to date. A SQLite file is backed up first."""
    repository = open_store(upgrade=True)
    backup = repository.backup and str(repository.backup)
    report(as_json, {"backup": backup}, f"{repository.location} is up to date.")


def _bytes(path: Path | None) -> bytes | None:
    from store.files.formats import read_bytes

    return read_bytes(path) if path else None


def _text(path: Path | None) -> str | None:
    content = _bytes(path)
    try:
        return None if content is None else content.decode("utf-8-sig")
    except UnicodeError:
        raise ProgramError(Code.INVALID, f"{path} is not UTF-8 text.") from None
