"""Rewrites that only make a derivative faster."""
