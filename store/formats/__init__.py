"""Programs as files: JSON, YAML and Playwright scripts."""
