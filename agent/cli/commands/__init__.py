"""One module for each command. Each imports its heavy libraries in `run`, so that help is instant."""
