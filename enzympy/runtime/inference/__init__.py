"""Traces, random numbers and samplers, as code that is emitted into the output."""
