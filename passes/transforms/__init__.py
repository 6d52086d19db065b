"""Batching, truncation and virtual pointers."""
