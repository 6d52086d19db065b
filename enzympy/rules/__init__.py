"""What is known about operations and library functions, one row each."""
