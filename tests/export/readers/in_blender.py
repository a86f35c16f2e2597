"""Runs inside Blender: import a GLB, play a frame, change a bone and a shape key, then save vertices and a picture.

blender --background --factory-startup --python in_blender.py -- JOB.json
"""

import json
import sys
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix, Quaternion

job = json.loads(Path(sys.argv[-1]).read_text())
out = Path(job["out"])
Z_UP = Matrix(((1, 0, 0, 0), (0, 0, -1, 0), (0, 1, 0, 0), (0, 0, 0, 1)))

if bpy.app.version < (3, 5):  # its importer names a type that NumPy 1.24 dropped
    vars(np).setdefault("bool", bool)
bpy.ops.wm.read_factory_settings(use_empty=True)
scene = bpy.context.scene
scene.render.fps = job["fps"]
bpy.ops.import_scene.gltf(filepath=job["glb"], bone_heuristic="BLENDER")
(armature,) = (item for item in scene.objects if item.type == "ARMATURE")
(mesh,) = (item for item in scene.objects if item.type == "MESH" and item.data.shape_keys)


def vertices():
    posed = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get())
    to_world = Z_UP.inverted() @ posed.matrix_world
    return [list(to_world @ vertex.co) for vertex in posed.data.vertices]


scene.frame_set(job["frame"])
found = {
    "version": bpy.app.version_string,
    "bones": [bone.name for bone in armature.data.bones],
    "keys": [key.name for key in mesh.data.shape_keys.key_blocks[1:]],
    "played": vertices(),
}
for owner in (armature, mesh.data.shape_keys):
    owner.animation_data_clear()
for name, (axis, angle) in job["turns"].items():
    bone = armature.pose.bones[name]
    bone.rotation_quaternion = bone.rotation_quaternion @ Quaternion(axis, angle)
for name, weight in job["keys"].items():
    mesh.data.shape_keys.key_blocks[name].value = weight
found["posed"] = vertices()
(out / "found.json").write_text(json.dumps(found))

scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
scene.collection.objects.link(scene.camera)
scene.camera.matrix_world = Z_UP @ Matrix(job["viewmat"]).inverted() @ Matrix.Diagonal((1, -1, -1, 1))
scene.camera.data.lens = scene.camera.data.sensor_width * job["focal"] / max(job["size"])
scene.render.resolution_x, scene.render.resolution_y = job["size"]
scene.render.engine, scene.render.film_transparent = "CYCLES", True
scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.max_bounces = 8, False, 0
scene.view_settings.view_transform = "Standard"
scene.render.filepath = str(out / "picture.png")
bpy.ops.render.render(write_still=True)
