"""The constants that every splatting back end shares: gsplat's, with alpha capped at 0.99."""

NEAR = 0.01  # metres; anything nearer to the camera is not drawn
LOW_PASS = 0.3  # px², added to the variance of every footprint
GUARD_BAND = 0.15  # of the image's size; farther outside it, footprints are skewed no more
MIN_ALPHA = 1 / 255  # a splat adds nothing to a pixel where it is fainter
MIN_TRANSMITTANCE = 1e-4  # a pixel ends before the splat that would take it this low

# 0.99 as float32 holds it. Two capped splats land on MIN_TRANSMITTANCE, so this last digit decides
# whether the second is drawn, and every precision must decide alike.
MAX_ALPHA = 0.9900000095367432
