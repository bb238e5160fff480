"""A seeded mutation fuzzer, and the sample traffic that it shares with the tests."""
