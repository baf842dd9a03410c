"""The public standards that an archive follows. None of this needs the database."""

from store.standards._bagit import BagWriter as BagWriter
from store.standards._bagit import damaged_bag as damaged_bag
from store.standards._bagit import validate as validate
from store.standards._checkpoint import Checkpoint as Checkpoint
from store.standards._checkpoint import Proof as Proof
from store.standards._checkpoint import b64 as b64
from store.standards._checkpoint import kept_checkpoint as kept_checkpoint
from store.standards._checkpoint import read_checkpoint as read_checkpoint
from store.standards._checkpoint import unverified as unverified
from store.standards._checkpoint import verify_proof as verify_proof
from store.standards._merkle import Frontier as Frontier
from store.standards._merkle import consistency_path as consistency_path
from store.standards._merkle import inclusion_path as inclusion_path
from store.standards._merkle import leaf_hash as leaf_hash
from store.standards._merkle import range_hash as range_hash
from store.standards._timestamps import time_of as time_of
from store.standards._timestamps import timestamp_for as timestamp_for
