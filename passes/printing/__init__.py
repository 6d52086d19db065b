"""Shows the results of the analyses."""
