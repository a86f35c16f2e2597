"""The skinned character: its joints, its mesh and its animations."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.export.gltf.document import Document
from splatar.export.gltf.skeleton import bone_names, bone_offsets, inverse_binds, local_rotations
from splatar.export.gltf.surface import add_primitive
from splatar.formats.motion import Motion, Pose
from splatar.geometry.rotations import rotation_vectors
from splatar.motion.sliders import Keys, weights_along

_CHUNK = 256  # poses at a time


def encode_character(
    avatar: Avatar,
    pose: Pose,
    shapes: Mapping[str, float],
    motions: Mapping[str, Motion],
    name: str,
    texture_size: int,
    keys: Keys,
) -> bytes:
    """Standing in `pose` with `shapes` while no animation plays, and with their `keys` in one. Node i is bone i."""
    # A morph target cannot move a joint, so the eyes turn about where these weights put them.
    moves = sum((weight * avatar.blend_shapes[key] for key, weight in shapes.items()), 0 * avatar.body.template)
    body, document = avatar.body.displaced(moves), Document()
    offsets, parents = bone_offsets(body), body.rig.parents
    offsets[0] = pose.translation
    for bone, (bone_name, quat) in enumerate(zip(bone_names(body.rig), _quats(avatar, pose[None])[0], strict=True)):
        node = {"name": bone_name, "translation": offsets[bone].tolist(), "rotation": quat.tolist()}
        children = (parents == bone).nonzero()[:, 0].tolist()
        document.add("nodes", node | ({"children": children} if children else {}))

    # Editors show the bind pose too, so it also stands on the floor.
    lift = torch.tensor([0, -float(avatar.body.template[:, 1].min()), 0])
    binds = torch.eye(4).repeat(len(parents), 1, 1)
    binds[:, :3] = inverse_binds(body)
    binds[:, :3, 3] -= binds[:, :3, :3] @ lift
    matrices = document.accessor(binds.mT.numpy())
    skin = {"name": name, "joints": list(range(len(parents))), "skeleton": 0, "inverseBindMatrices": matrices}

    expression = body.rig.expression_weights(pose[None])[0].tolist()
    mesh = {
        "name": name,
        "primitives": [add_primitive(document, replace(avatar, rows=avatar.rows_at(shapes)), lift, texture_size)],
        "weights": [*expression, *(shapes.get(shape, 0.0) for shape in avatar.blend_shapes)],
        "extras": {"targetNames": [*body.rig.expression_names, *avatar.blend_shapes]},
    }
    placed = {"name": f"{name} mesh", "mesh": document.add("meshes", mesh), "skin": document.add("skins", skin)}
    mesh_node = document.add("nodes", placed)
    for motion_name, motion in motions.items():
        _add_animation(document, avatar, motion, motion_name, keys, mesh_node)
    return document.encode([document.add("nodes", {"name": name, "children": [0]}), mesh_node])


def _add_animation(document: Document, avatar: Avatar, motion: Motion, name: str, keys: Keys, mesh_node: int) -> None:
    poses = motion.poses
    weights = avatar.body.rig.expression_weights(poses), weights_along(keys, avatar.blend_shapes, motion)
    tracks = [(bone, "rotation", quats) for bone, quats in enumerate(_quats(avatar, poses).unbind(1))]
    tracks += [
        (0, "translation", poses.translation),
        (mesh_node, "weights", torch.cat(weights, 1).flatten()),
    ]
    seconds = ((motion.frames - motion.frames[0]) / motion.fps).numpy().astype(np.float32)
    times = document.accessor(seconds, bounds=True)
    samplers = [{"input": times, "output": document.accessor(values.numpy())} for _, _, values in tracks]
    channels = [{"sampler": i, "target": {"node": node, "path": path}} for i, (node, path, _) in enumerate(tracks)]
    document.add("animations", {"name": name, "samplers": samplers, "channels": channels})


def _quats(avatar: Avatar, poses: Pose) -> Tensor:
    """(T, B, 4) xyzw, each on the side of the one before: some readers blend them component by component."""
    quats = torch.empty(len(poses), len(avatar.body.joints), 4)
    for start in range(0, len(poses), _CHUNK):
        turns = rotation_vectors(local_rotations(avatar.body, poses[start : start + _CHUNK]))
        half = turns.norm(dim=-1, keepdim=True) / 2
        quats[start : start + _CHUNK] = torch.cat([turns / 2 * (half / torch.pi).sinc(), half.cos()], -1)
        joined = quats[max(start - 1, 0) : start + _CHUNK]
        joined[1:] *= torch.where((joined[1:] * joined[:-1]).sum(-1, keepdim=True) < 0, -1, 1).cumprod(0)
    return quats.clamp_(-1, 1)
