"""The passes that turn `__enzyme_*` calls into derivatives."""
