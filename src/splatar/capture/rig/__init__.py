"""Rigs: several fixed, calibrated cameras that film at once."""
