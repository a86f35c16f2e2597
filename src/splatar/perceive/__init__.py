"""Landmarks, masks and camera motion."""
