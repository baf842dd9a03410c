"""The digests that a baseline stores in place of a request's values.

A page may send something that it derived from a secret, such as its hash. A quick digest of that
would let anyone who has the store test guesses at the secret. So in a run that has a secret, any
value that could hold one gets a slow digest.
"""

import hashlib
from functools import lru_cache

from store.program import digest_of

_SLOW = "~"


def digest(text: str, salt: str, *, slow: bool) -> str:
    if slow:
        return _SLOW + _scrypt(text, salt)
    return digest_of((salt + text).encode(errors="surrogatepass"))[:16]


def is_digest_of(stored: str, text: str, salt: str) -> bool:
    return stored == digest(text, salt, slow=stored.startswith(_SLOW))


@lru_cache(maxsize=1024)
def _scrypt(text: str, salt: str) -> str:
    """Return a slow digest, at the cost that scrypt's author gives for an interactive login."""
    data = text.encode(errors="surrogatepass")
    return hashlib.scrypt(data, salt=salt.encode(), n=2**14, r=8, p=1, dklen=8).hex()
