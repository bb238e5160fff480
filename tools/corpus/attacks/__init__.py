"""Attack variants. Each adds one attack, and the target's reactions, to a scene and describes it."""
