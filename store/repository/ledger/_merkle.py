"""The Merkle tree of RFC 9162, section 2.1."""

import hashlib
from collections.abc import Callable, Sequence

# The hash of the complete subtree of 2**level leaves that ends with leaf `last`.
Subtree = Callable[[int, int], bytes]


def leaf_hash(data: bytes) -> bytes:
    return hashlib.sha256(b"\x00" + data).digest()


def _node(left: bytes, right: bytes) -> bytes:
    return hashlib.sha256(b"\x01" + left + right).digest()


class Frontier:
    """The roots of the complete subtrees, largest first: all that an append needs to know."""

    def __init__(self, size: int = 0, packed: bytes = b"") -> None:
        self.size = size
        self._roots = [packed[i : i + 32] for i in range(0, len(packed), 32)]

    def append(self, data: bytes) -> bytes:
        """Add a leaf. Returns its hash, then those of the subtrees that it completes."""
        completed, size = [leaf_hash(data)], self.size
        while size & 1:
            completed.append(_node(self._roots.pop(), completed[-1]))
            size >>= 1
        self._roots.append(completed[-1])
        self.size += 1
        return b"".join(completed)

    def siblings(self, index: int) -> list[tuple[int, int]]:
        """The subtrees, as (level, last leaf), between a leaf and the root that covers it here."""
        levels = range((index ^ self.size).bit_length() - 1)
        return [(level, (index ^ (1 << level)) | ((1 << level) - 1)) for level in levels]

    def holds(self, index: int, data: bytes, subtree: Subtree) -> bool:
        """Whether `data` is that leaf, given the hashes of its siblings."""
        node, siblings = leaf_hash(data), self.siblings(index)
        for level, last in siblings:
            other = subtree(level, last)
            node = _node(node, other) if last > index else _node(other, node)
        return index < self.size and node == self._roots[(index >> len(siblings)).bit_count()]

    def packed(self) -> bytes:
        return b"".join(self._roots)

    def root(self) -> bytes:
        root = self._roots[-1] if self._roots else hashlib.sha256().digest()
        for left in reversed(self._roots[:-1]):
            root = _node(left, root)
        return root


def range_hash(start: int, end: int, subtree: Subtree) -> bytes:
    size = end - start
    if size & (size - 1) == 0:
        return subtree(size.bit_length() - 1, end - 1)
    middle = _split(start, end)
    return _node(range_hash(start, middle, subtree), range_hash(middle, end, subtree))


def inclusion_path(index: int, size: int, subtree: Subtree) -> list[bytes]:
    return [range_hash(*sibling, subtree) for sibling in reversed(_descend(index, size, False)[1])]


def consistency_path(old_size: int, size: int, subtree: Subtree) -> list[bytes]:
    start, siblings = _descend(old_size - 1, size, True)
    ranges = siblings + ([(start, old_size)] if start else [])
    return [range_hash(*each, subtree) for each in reversed(ranges)]


def proves_inclusion(
    leaf: bytes, index: int, size: int, path: Sequence[bytes], root: bytes
) -> bool:
    if not 0 <= index < size or any(len(each) != 32 for each in (leaf, *path)):
        return False
    siblings = _descend(index, size, False)[1]
    if len(siblings) != len(path):
        return False
    for (start, _), sibling in zip(reversed(siblings), path, strict=True):
        leaf = _node(leaf, sibling) if start > index else _node(sibling, leaf)
    return leaf == root


def proves_consistency(
    old_size: int, old_root: bytes, size: int, root: bytes, path: Sequence[bytes]
) -> bool:
    if not 0 < old_size <= size or any(len(each) != 32 for each in path):
        return False
    start, siblings = _descend(old_size - 1, size, True)
    hashes = list(path) if start else [old_root, *path]
    if len(hashes) != len(siblings) + 1:
        return False
    old = new = hashes[0]
    for (first, _), sibling in zip(reversed(siblings), hashes[1:], strict=True):
        if first >= old_size:
            new = _node(new, sibling)
        else:
            old, new = _node(sibling, old), _node(sibling, new)
    return (old, new) == (old_root, root)


def _descend(index: int, size: int, stop_at_edge: bool) -> tuple[int, list[tuple[int, int]]]:
    """Walk from the root to a leaf, or to the largest subtree that ends with it.

    Returns where that starts, and the range of each sibling that was passed.
    """
    start, end, siblings = 0, size, []
    while end - start > 1 and not (stop_at_edge and end == index + 1):
        middle = _split(start, end)
        siblings.append((middle, end) if index < middle else (start, middle))
        start, end = (start, middle) if index < middle else (middle, end)
    return start, siblings


def _split(start: int, end: int) -> int:
    return start + (1 << ((end - start - 1).bit_length() - 1))
