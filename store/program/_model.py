"""The base of every stored model, and the bytes that its digest covers."""

import hashlib
import json
import os
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

PRODUCT_VERSION = "1.0.0"

# RFC 8785 numbers are doubles, so larger integers have no canonical form.
Count = Annotated[int, Field(ge=0, lt=2**53)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Time = Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:]{8}\.[0-9]{3}Z$")]
Label = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]

_ENCODER = json.JSONEncoder(
    ensure_ascii=False, sort_keys=True, separators=(",", ":"), check_circular=False
)


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def plain(self) -> dict[str, Any]:
        """JSON data with defaults left out, so that a field added later changes no old digest."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def copy_with(self, **fields: object) -> Self:
        """A copy with other values, which are not validated."""
        return self.model_copy(update=fields)

    def canonical(self) -> bytes:
        """RFC 8785 bytes.

        The standard encoder departs from RFC 8785 only on floats, and on keys outside the Basic
        Multilingual Plane. No model can hold either, and tests compare the two encoders.
        """
        return _ENCODER.encode(self.plain()).encode()


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def new_salt() -> str:
    return os.urandom(16).hex()


def timestamp(moment: datetime | None = None) -> str:
    """UTC to the millisecond, in a form that sorts as text."""
    utc = moment.astimezone(UTC) if moment else datetime.now(UTC)
    return utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")
