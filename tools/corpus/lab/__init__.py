"""Records labelled traffic of real clients, servers and tools between isolated test hosts."""
