"""The mesh as one glTF primitive: its vertices, texture, skinning weights and morph targets."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from splatar.avatar.model import Avatar
from splatar.export.atlas import texture_layout
from splatar.export.gltf.document import INDICES, VERTICES, Document
from splatar.export.texture import bake_texture
from splatar.formats.images import encode_image
from splatar.geometry.meshes import vertex_normals

_INFLUENCES = 4  # as many as three.js reads, and Unity by default
_UNLIT = "KHR_materials_unlit"
_LINEAR, _TRILINEAR, _CLAMP = 9729, 9987, 33071


def add_primitive(document: Document, avatar: Avatar, lift: Tensor, texture_size: int) -> dict[str, Any]:
    """In the bind pose, moved by (3,) `lift`. Its targets are the expressions, then the blend shapes."""
    body = avatar.body
    corner_uvs, squares = texture_layout(body)
    texture = bake_texture(avatar, corner_uvs, squares * texture_size, texture_size)

    # glTF has one UV for a vertex, so those on seams are repeated.
    wedges = np.column_stack([body.faces.flatten().numpy(), corner_uvs.flatten(0, 1).numpy()])
    _, first, indices = np.unique(wedges, axis=0, return_index=True, return_inverse=True)
    sources = body.faces.flatten()[first]
    weights, bones = body.weights[sources].topk(_INFLUENCES)
    normals = vertex_normals(body.template, body.faces)[sources]
    attributes = {
        "NORMAL": normals.where(normals.any(1, keepdim=True), torch.tensor([0.0, 1, 0])).numpy(),
        "TEXCOORD_0": corner_uvs.flatten(0, 1)[first].numpy(),
        "JOINTS_0": (bones * (weights > 0)).numpy().astype(np.uint8),
        "WEIGHTS_0": F.normalize(weights.clamp(min=0), p=1).numpy(),
    }
    position = document.accessor((body.template[sources] + lift).numpy(), VERTICES, bounds=True)
    targets = (*body.expression_basis, *avatar.blend_shapes.values())
    return {
        "attributes": {"POSITION": position} | {k: document.accessor(v, VERTICES) for k, v in attributes.items()},
        "indices": document.accessor(indices.astype(np.uint32), INDICES),
        "targets": [{"POSITION": document.sparse_accessor(target[sources].numpy())} for target in targets],
        "material": _add_material(document, texture),
    }


def _add_material(document: Document, texture: np.ndarray) -> int:
    """Unlit, since the video's light is in the colours. A reader that lights it anyway gets a matt surface."""
    view = document.view(encode_image(texture, ".jpg"))
    image = document.add("images", {"name": "colour", "mimeType": "image/jpeg", "bufferView": view})
    sampler = document.add(
        "samplers", {"magFilter": _LINEAR, "minFilter": _TRILINEAR, "wrapS": _CLAMP, "wrapT": _CLAMP}
    )
    colour = {"index": document.add("textures", {"source": image, "sampler": sampler})}
    document.add("extensionsUsed", _UNLIT)
    surface = {"baseColorTexture": colour, "metallicFactor": 0, "roughnessFactor": 0.9}
    return document.add("materials", {"name": "surface", "pbrMetallicRoughness": surface, "extensions": {_UNLIT: {}}})
