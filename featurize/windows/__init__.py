"""The columns that count other recent connections."""
