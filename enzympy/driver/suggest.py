"""Guessing what a misspelled name meant."""

from collections.abc import Iterable


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint that names the nearest of `known`, or nothing if none is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, sorted(known), n=1)
    return f"did you mean `{nearest[0]}`?" if nearest else ""
