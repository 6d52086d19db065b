"""Checkpointing: a long loop drops its tape, and runs again piece by piece in the reverse sweep."""
