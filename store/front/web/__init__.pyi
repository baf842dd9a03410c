from ._report import write_pages as write_pages
from ._server import Site as Site
