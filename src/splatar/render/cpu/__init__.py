"""The Numba back end. `function.py` chains its passes, and `layout.py` describes their data."""
