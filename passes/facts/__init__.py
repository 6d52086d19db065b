"""What type and activity analysis build on, and what follows from them."""
