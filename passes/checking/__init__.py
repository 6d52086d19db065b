"""The gradient check: reverse mode against forward mode and finite differences, while the program runs.

Each run of the function happens in a child process, so the program's own memory and output stay as
they are. Nothing says how long an array is, so a first run of the derivatives, with every access
watched (`probes`), lists the floats that have a shadow (`ledger`). With the seeds s of those that
the function writes, `trials` then compares three slopes of  Σ s · (value afterwards).
"""
