"""The parts of the command: its arguments, files and messages."""
