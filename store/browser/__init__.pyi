from ._browser import Browser as Browser
from ._driver import BrowserDriver as BrowserDriver
from ._mending import MendingDriver as MendingDriver
from ._recording import Deed as Deed
from ._recording import Watcher as Watcher
from ._snapshots import SnapshotDriver as SnapshotDriver
from ._watching import WatchingDriver as WatchingDriver
