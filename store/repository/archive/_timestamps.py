"""RFC 3161 timestamps: an authority's signed statement that some bytes existed at a time."""

import contextlib
import urllib.request
from datetime import datetime
from http.client import HTTPException

from store.program import Code, ProgramError, origin_of
from store.repository.archive._checkpoint import unverified

_SECONDS = 30
_MAX_TOKEN_BYTES = 1_000_000


def timestamp_for(content: bytes, url: str) -> bytes:
    """Ask the authority for a timestamp, in the form that `openssl ts -verify` takes.

    The authority is sent only a digest of the content.
    """
    from rfc3161_client import PKIStatus, TimestampRequestBuilder, decode_timestamp_response

    origin = origin_of(url)
    if not origin:
        raise ProgramError(Code.INVALID, "A timestamp authority is an http or https URL.")
    query = TimestampRequestBuilder().data(content).nonce(nonce=True).build()
    headers = {"Content-Type": "application/timestamp-query"}
    try:
        request = urllib.request.Request(url, query.as_bytes(), headers)
        with urllib.request.urlopen(request, timeout=_SECONDS) as answer:
            token: bytes = answer.read(_MAX_TOKEN_BYTES)
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", type(error).__name__)
        raise _no_timestamp(origin, f"the request failed ({cause})") from None
    try:
        response = decode_timestamp_response(_in_der_order(token))
        if response.status != PKIStatus.GRANTED:
            raise _no_timestamp(origin, "it refused the request")
        granted = response.tst_info
    except ValueError:
        raise _no_timestamp(origin, "its answer is not an RFC 3161 response") from None
    if (granted.nonce, granted.message_imprint.message) != (
        query.nonce,
        query.message_imprint.message,
    ):
        raise _no_timestamp(origin, "its answer is for another request")
    return token


def time_of(content: bytes, token: bytes, certificates: bytes) -> datetime:
    """Verify a timestamp against these PEM certificates, and return its time."""
    from cryptography.x509 import load_pem_x509_certificates
    from rfc3161_client import VerificationError, VerifierBuilder, decode_timestamp_response

    try:
        roots = load_pem_x509_certificates(certificates)
    except ValueError:
        raise ProgramError(Code.INVALID, "The authority's file has no PEM certificate.") from None
    try:
        response = decode_timestamp_response(_in_der_order(token))
        VerifierBuilder(roots=roots).build().verify_message(response, content)
    except (ValueError, VerificationError):
        raise unverified("The timestamp is not that authority's for this checkpoint") from None
    return response.tst_info.gen_time


def _in_der_order(token: bytes) -> bytes:
    """Return a copy of the token with its certificates sorted. No signature covers their order.

    Authorities list them from signer to root, and rfc3161-client 1.0.9 takes only DER's order.
    """
    from asn1crypto import tsp

    with contextlib.suppress(TypeError, KeyError, ValueError):  # the library says what is wrong
        signed = tsp.TimeStampResp.load(token)["time_stamp_token"]["content"]
        certificates = [each.dump() for each in signed["certificates"]]
        return token.replace(b"".join(certificates), b"".join(sorted(certificates)), 1)
    return token


def _no_timestamp(origin: str, cause: str) -> ProgramError:
    return ProgramError(Code.STORE_UNAVAILABLE, f"{origin} gave no timestamp: {cause}.")
