"""One incident's packets, out of the capture that it was found in."""
