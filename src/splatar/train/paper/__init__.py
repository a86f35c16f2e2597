"""How the paper's field learns."""
