"""The formulas compiled for vectors of 16, and for scalars, whose loops the compiler vectorises."""

import numpy as np

from splatar.avatar import rows
from splatar.render.cpu import lanes, machine, memory
from splatar.render.cpu.machine import inline
from splatar.render.formulas import specialise, vectors
from splatar.train import formulas as source

INCLUDES = (source, rows, vectors, lanes, machine, memory)
formulas = specialise([vectors, source], inline, where=lanes.where, sqrt=lanes.sqrt)
_SINGLE = {name: np.float32(value) for name, value in vars(source).items() if isinstance(value, float)}
scalars = specialise([vectors, source], inline, **_SINGLE)
