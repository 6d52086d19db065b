"""Library routines that work on whole arrays, and whose derivatives call the same library.

A `Routine` describes one call: the arrays that it reads and writes, and the code of its derivative
in each mode. `passes/routine_calls.py` tells the analyses the first and has the sweeps emit the second.
Each family in `rules.library.family_of` is a package here, with a function `describe`.
"""
