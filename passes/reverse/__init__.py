"""The parts of reverse mode: adjoints, control flow and the tape."""
