"""Choosing frames by an expression in tcpdump's syntax."""
