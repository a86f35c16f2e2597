"""Scores and pictures of a caricature."""
