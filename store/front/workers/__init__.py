"""Running programs on many machines."""

from store.front.workers._queue import Job as Job
from store.front.workers._queue import Queue as Queue
