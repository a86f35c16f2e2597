"""The body model and its loaders."""
