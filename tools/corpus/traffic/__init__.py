"""Building blocks: packets, hosts, TCP conversations and application protocols."""
