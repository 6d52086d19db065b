@sample double dot(
