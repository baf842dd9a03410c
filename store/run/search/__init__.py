"""Edits for where no repair helps. `store run --mend` tries them, and `store fix` offers them."""

from store.run.search._options import Options as Options
from store.run.search._options import Pick as Pick
from store.run.search._options import as_template as as_template
from store.run.search._search import Choices as Choices
from store.run.search._search import Search as Search
