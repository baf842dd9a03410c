"""A small site, and the story that `store demo` tells on it."""
