"""The Playwright driver."""
