"""The avatar, its field and its file."""
