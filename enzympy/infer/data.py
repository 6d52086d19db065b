"""Data in Stan's JSON layout: an object whose members are numbers, or arrays that go row by row."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from enzympy.diagnostics import EnzympyError

Given = Mapping[str, Any] | str | os.PathLike[str] | None

MOST_DIMENSIONS, MOST_NESTING = 16, 64
_SPELLED = {"nan", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"}
_JSON_TYPES = {type(None): "null", dict: "an object"}


def read(given: Given) -> Mapping[str, Any]:
    if given is None or isinstance(given, Mapping):
        return given or {}
    try:
        content = Path(given).read_bytes()
        if (
            max(accumulate(1 if each in b"[{" else -1 for each in re.findall(rb"[][{}]", content)), default=0)
            > MOST_NESTING
        ):
            raise EnzympyError(f"{given} nests brackets more deeply than the limit of {MOST_NESTING}")
        data = json.loads(content, object_pairs_hook=_without_repeats)
    except OSError as error:
        raise EnzympyError(f"cannot read {given}: {error.strerror}") from None
    except ValueError as error:
        raise EnzympyError(
            f"{given} is not JSON: {error}", hint='write it as in {"N": 2, "y": [1.5, 3]}'
        ) from None
    if not isinstance(data, dict):
        raise EnzympyError(f"{given} does not name its values", hint='write it as in {"N": 2, "y": [1.5, 3]}')
    return data


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise EnzympyError(f"the data gives `{name}` twice", hint="keep one")
    return dict(pairs)


def as_array(name: str, value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A value with elements of this type, none of which has changed but by rounding."""
    shape, level = list[int](), [value.tolist() if hasattr(value, "tolist") else value]
    while kinds := set(map(type, level)) & {list, tuple, np.ndarray}:
        lengths = {len(each) if type(each) in kinds else -1 for each in level}
        if len(lengths) > 1:
            raise EnzympyError(f"the rows of `{name}` differ in length", hint="an array must be rectangular")
        if len(shape) == MOST_DIMENSIONS:
            raise EnzympyError(f"`{name}` has more than {MOST_DIMENSIONS} dimensions")
        shape.append(lengths.pop())
        level = list(chain.from_iterable(level))

    def refusal(index: int, wanted: str) -> EnzympyError:
        place = str([int(each) for each in np.unravel_index(index, shape)]).replace(" ", "") if shape else ""
        found = _JSON_TYPES.get(type(level[index])) or repr(level[index])[:40]
        return EnzympyError(f"`{name}{place}` is {found} in the data, but the model needs {wanted}")

    if dtype == np.float64 and set(map(type, level)) == {float}:  # The usual case, and the only large one.
        return np.array(level).reshape(shape)
    is_integer = dtype.kind in "iu"
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if is_integer else (0, float(np.finfo(dtype).max))
    for index, each in enumerate(level):
        is_number = isinstance(each, int | float | np.integer | np.floating | np.bool_)
        if is_integer and not (is_number and low <= each <= high and each == int(each)):
            raise refusal(
                index,
                f"an integer from {low} to {high}"
                if is_number and (each < low or each > high)
                else "an integer",
            )
        if not is_number and not (isinstance(each, str) and each.lower() in _SPELLED):
            raise refusal(index, "a number")
        if is_number and high < abs(each) != np.inf:
            raise refusal(index, f"a number of at most {high:g}")
    return np.array(level, dtype=object).astype(dtype).reshape(shape)
