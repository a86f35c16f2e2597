"""CaricatureGS: a head exaggerated by its curvature, and splats that suit it at every strength."""
