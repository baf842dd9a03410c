"""What the front ends share: run a program and archive the result."""
