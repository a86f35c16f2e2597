"""A short video of one person becomes an animatable 3D Gaussian avatar."""
