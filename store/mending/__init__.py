"""Edits for where no repair helps. `store run --mend` tries them, and `store fix` offers them."""

from store.mending._options import Options as Options
from store.mending._options import Pick as Pick
from store.mending._options import as_template as as_template
from store.mending._search import Choices as Choices
from store.mending._search import Search as Search
