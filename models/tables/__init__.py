"""Typed cells and tables, as people save them."""
