"""The 16 numbers of a splat, and of a mesh vertex that carries splats: one vector each."""

WIDTH = 16

# A splat: its offset from the mesh (metres), opacity, colour, and the row-major matrix of its axes (metres).
OFFSET, OPACITY, COLOR, AXES = slice(0, 3), 3, slice(4, 7), slice(7, 16)

# A vertex: its position, the cosine between its normal and the way to the camera, the factor on colours,
# and the row-major linear map from the bind pose.
POSITION, FACING, GAIN, DEFORMATION = OFFSET, OPACITY, COLOR, AXES
