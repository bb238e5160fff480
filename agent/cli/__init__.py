"""The command line: commands, settings and messages."""
