"""Running programs on many machines."""

from store.workers._queue import Job as Job
from store.workers._queue import Queue as Queue
