"""One self-contained HTML page from a command's results."""
