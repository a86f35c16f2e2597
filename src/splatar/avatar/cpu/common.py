"""The formulas compiled for vectors of 16."""

from splatar.avatar import formulas as source
from splatar.avatar import rows
from splatar.render.cpu import algebra, lanes, layout, machine, memory
from splatar.render.formulas import specialise, vectors

INCLUDES = (source, rows, vectors, algebra, lanes, layout, machine, memory)
formulas = specialise([vectors, source], machine.inline, where=lanes.where, sqrt=lanes.sqrt, exp2=lanes.exp2)
