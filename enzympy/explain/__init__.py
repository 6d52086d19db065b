"""The explain report: for each source line, what is active and what the tape holds for it."""
