"""Running programs on many machines."""
