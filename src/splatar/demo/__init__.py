"""The generated person."""
