"""Videos and their splits."""
