"""DECA and Hand4Whole, run from the user's own checkouts."""
