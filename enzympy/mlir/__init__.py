"""MLIR input: parsed with xDSL and translated to our IR, in which requests are `__enzyme_*` calls."""
