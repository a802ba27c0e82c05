"""The workers of one machine, without Ray."""
