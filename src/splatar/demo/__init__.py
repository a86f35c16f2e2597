"""A generated person in a generated room, with every true answer known."""
