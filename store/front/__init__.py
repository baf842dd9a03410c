"""The command, the pages, agents, workers and pytest, and what they share."""
