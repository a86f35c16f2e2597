"""The table of stages, in the order in which they run. Their commands, recipes and source hashes derive from it."""

from splatar.cli.pipeline.stages import modelling, perception, results
from splatar.cli.pipeline.stages.stage import Stage

__all__ = ["STAGES", "Stage"]

STAGES = {stage.name: stage for stage in (*perception.ROWS, *modelling.ROWS, *results.ROWS)}
