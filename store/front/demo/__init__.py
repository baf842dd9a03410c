"""A small site, and the story that `store demo` tells on it."""

from store.front.demo._site import PROGRAM as PROGRAM
from store.front.demo._site import Site as Site
