"""The background: ordinary 3D Gaussians, trained together with the person."""
