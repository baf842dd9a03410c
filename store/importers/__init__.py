"""One module per foreign format."""

from store.importers._draft import Draft as Draft
from store.importers._draft import Recording as Recording
from store.importers._draft import Unsupported as Unsupported
from store.importers._files import read_recordings as read_recordings
