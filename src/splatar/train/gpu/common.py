"""The formulas compiled for Triton."""

from splatar.render.formulas import vectors
from splatar.render.gpu.algebra import for_triton
from splatar.train import formulas as source

formulas = for_triton([vectors, source])
