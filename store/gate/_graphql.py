"""GraphQL requests: whether one only reads, and whether it repeats a persisted query."""

import hashlib
import re
from collections.abc import Mapping
from functools import lru_cache

from store.gate._fields import Value, is_in_the_body
from store.gate._protocols import GRAPHQL_KEYS, PERSISTED_DIGEST

# A batch is a list of operations, so a field's name may start with an index.
_QUERY_FIELD = re.compile(r"(\d+\.)?query")
_INDEX_AND_KEY = re.compile(r"(\d+\.|)([^.>]*)")


def only_reads(fields: Mapping[str, Value]) -> bool:
    """Whether every operation in the body has its text, and is a query."""
    places = [_INDEX_AND_KEY.findall(name)[0] for name in fields if is_in_the_body(name)]
    if not places or not {key for _, key in places} <= GRAPHQL_KEYS:
        return False
    texts = (fields.get(f"{index}query") for index in {index for index, _ in places})
    return all(text and _is_a_query(text.text) for text in texts)


def without_persisted_text(fields: Mapping[str, Value]) -> dict[str, Value]:
    """Return the fields without the text of any persisted query.

    A client sends a query's digest first, and adds its text only if the server asks for it. Both
    are the same request.
    """

    def is_persisted(name: str, value: Value) -> bool:
        digest = fields.get(name.removesuffix("query") + PERSISTED_DIGEST)
        if not digest or not _QUERY_FIELD.fullmatch(name):
            return False
        return hashlib.sha256(value.text.encode(errors="surrogatepass")).hexdigest() == digest.text

    return {name: value for name, value in fields.items() if not is_persisted(name, value)}


@lru_cache(maxsize=256)
def _is_a_query(text: str) -> bool:
    from graphql import GraphQLError, OperationDefinitionNode, OperationType, parse

    try:
        definitions = parse(text, no_location=True).definitions
    except (GraphQLError, RecursionError):
        return False
    kinds = {each.operation for each in definitions if isinstance(each, OperationDefinitionNode)}
    return kinds == {OperationType.QUERY}
