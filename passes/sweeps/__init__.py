"""The forward sweep that the modes share, and its variants."""
