"""GraphQL requests: whether one only reads, and whether it is a retry."""

import hashlib
import re
from collections.abc import Iterator, Mapping

from store.run.gate._fields import Value
from store.run.gate._protocols import GRAPHQL_KEYS, PERSISTED_DIGEST

_QUERY = re.compile(r"(\d+\.)?query")  # a batch is a list of operations
_TOKEN = re.compile(r'"""(?:\\"""|.)*?"""|"(?:\\.|[^"\\])*"|#[^\n\r]*|\w+|[^\s,]', re.S)


def only_reads(fields: Mapping[str, Value]) -> bool:
    """Whether every operation in the body has its text, and is a query."""
    in_body = [name for name in fields if not name.startswith(("?", "header "))]
    places = [re.match(r"(\d+\.)?([^.>]*)", name) for name in in_body]
    keys = {place[2] for place in places if place}
    operations = {place[1] or "" for place in places if place}
    texts = [fields.get(f"{operation}query", Value("")).text for operation in operations]
    return bool(texts) and keys <= GRAPHQL_KEYS and all(map(_is_a_query, texts))


def without_persisted_text(fields: Mapping[str, Value]) -> dict[str, Value]:
    """A persisted query's retry adds the text of its digest, which says nothing new."""

    def is_persisted(name: str, value: Value) -> bool:
        digest = fields.get(name.removesuffix("query") + PERSISTED_DIGEST)
        if not digest or not _QUERY.fullmatch(name):
            return False
        return hashlib.sha256(value.text.encode(errors="surrogatepass")).hexdigest() == digest.text

    return {name: value for name, value in fields.items() if not is_persisted(name, value)}


def _is_a_query(text: str) -> bool:
    tokens = list(_tokens(text))
    outermost = {token for token, depth in tokens if depth == 0}
    has_its_shape = re.match(
        r"(query|fragment) [^{]*\{ [A-Za-z_.]|\{ [A-Za-z_.]", " ".join(token for token, _ in tokens)
    )
    return bool(has_its_shape) and not outermost & {"mutation", "subscription"}


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    """Each token but comments, with the number of selection sets around it."""
    depth = 0
    open_arguments = 0
    for token in _TOKEN.findall(text):
        open_arguments += (token == "(") - (token == ")")
        if token == "{" and not open_arguments:
            depth += 1
        if not token.startswith("#"):
            yield token, depth
        if token == "}" and not open_arguments:
            depth -= 1
