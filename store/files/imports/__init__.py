"""One module per foreign format."""

from store.files.imports._draft import Draft as Draft
from store.files.imports._draft import Recording as Recording
from store.files.imports._draft import Unsupported as Unsupported
from store.files.imports._files import read_recordings as read_recordings
from store.files.imports._secret_names import (
    with_distinct_secret_names as with_distinct_secret_names,
)
from store.files.imports._selectors import inside_last_frame as inside_last_frame
from store.files.imports._selectors import keys_of as keys_of
from store.files.imports._selectors import split_playwright as split_playwright
from store.files.imports._traced import TracedAction as TracedAction
from store.files.imports._traced import TracedTest as TracedTest
from store.files.imports._traced import TracedWrite as TracedWrite
from store.files.imports._traced_page import TracedPage as TracedPage
