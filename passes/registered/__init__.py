"""What users declare about their own code: marks, type hints and custom rules."""
