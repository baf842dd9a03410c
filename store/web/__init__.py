"""The archive as pages, served or written to a folder."""
