"""Who may propose a repair: the built-in repairer, a person, a model."""
