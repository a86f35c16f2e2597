"""The web page: one file that plays the avatar offline."""
