"""Probabilistic programs: their sites, and the versions of a model that trace it or give its density."""
