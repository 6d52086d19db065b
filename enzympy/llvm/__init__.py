"""Every call into llvmlite."""
