"""Copies what a request reaches, and puts it in normal form."""
