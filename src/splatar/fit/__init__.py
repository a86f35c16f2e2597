"""Registration of the body model to a capture."""
