"""BVH files: a skeleton of their own, with any names, rest pose, unit and axes."""
