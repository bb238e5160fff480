"""Sources that never end: network interfaces, and a folder that captures are rotated into."""
