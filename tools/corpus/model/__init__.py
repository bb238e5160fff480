"""Makes the bundled default model from the corpus, and measures it."""
