"""How much doubt about its values a nodule's call can bear, in any test that reads a table."""

MOST_DOUBT = 1.0
"""A nodule gets no call if its doubtful values could move its log-odds by more than this."""
