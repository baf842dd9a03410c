"""A small site, and the program that `store demo` runs on it."""

from store.front.demo._site import PROGRAM as PROGRAM
from store.front.demo._site import DemoSite as DemoSite
