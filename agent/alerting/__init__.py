"""Reports on incidents, written as EVE JSON or for a person."""
