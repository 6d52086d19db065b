"""Support code that is emitted into the output."""
