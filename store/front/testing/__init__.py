"""The pytest plug-in."""

REPAIR = "store_repair"  # the key of a test's property, which reaches JUnit XML and xdist
