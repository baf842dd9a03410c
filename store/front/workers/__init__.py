"""Running programs on many machines."""

from store.front.workers._queue import JobStatus as JobStatus
from store.front.workers._queue import Queue as Queue
