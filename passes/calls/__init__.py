"""Reads `__enzyme_*` calls, and replaces them by calls of derivatives."""
