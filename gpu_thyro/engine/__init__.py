"""Mapping work over this process or Ray actors, and storing the results."""
