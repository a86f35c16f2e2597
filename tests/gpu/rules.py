"""What CUDA refuses although a CPU does it, and what makes the host wait."""

import torch
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten

_COPIES = {aten.copy_, aten._to_copy}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_PRODUCTS = {aten.mm, aten.bmm, aten.mv, aten.dot, aten.addmm, aten.baddbmm, aten.addmv}
_WAITING = {aten._linalg_check_errors, aten._linalg_svd, aten._linalg_eigh, aten.linalg_matrix_exp, aten.histc}
_DATA_DEPENDENT = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def host_operands(function, args, kwargs):
    """A scalar on the host is passed by value, as a Python number is, unless it is stacked or written to."""
    written = args[0] if function._schema.is_mutable else None
    return [
        leaf
        for leaf in tree_leaves((args, kwargs))
        if torch.is_tensor(leaf) and leaf.is_cpu and (leaf.ndim or leaf is written or function is aten.stack.default)
    ]


def refusal(function, args, kwargs):
    """Why a GPU would not run this, or None."""
    if (strangers := host_operands(function, args, kwargs)) and not _may_mix(function, args, kwargs):
        return f"mixes the GPU's tensors with a CPU one of shape {[*strangers[0].shape]}"
    if function.overloadpacket in _PRODUCTS and not args[0].is_floating_point():
        return "has no GPU kernel for integers"
    if kwargs.get("generator") is not None:
        return "cannot draw a GPU's numbers from a CPU's generator"
    if function.overloadpacket is aten._fused_adam_ and len({tuple(map(_layout, group)) for group in args[:4]}) > 1:
        return "needs a parameter, its gradient and its moments in one type and layout"
    return None


def _layout(tensor):
    return tensor.dtype, *(step for step, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1)


def _may_mix(function, args, kwargs):
    """Copies cross devices, and so may indices, but only from the host."""
    if function.overloadpacket in _INDEXING:
        return all(not x.is_cpu or not x.ndim for x in (args[0], *args[2:3]))
    return function.overloadpacket in _COPIES or "device" in kwargs


def waits(function, args, kwargs, crosses):
    if kwargs.get("non_blocking") or (function is aten.copy_.default and args[2:] == (True,)):
        return False
    if function.overloadpacket in _INDEXING:
        masks = [index for index in args[1] if index is not None and index.dtype == torch.bool]
        one_value = len(args) > 2 and args[2].is_cpu
        is_masked_fill = one_value and len(masks) == 1 == sum(index is not None for index in args[1])
        return crosses or ((bool(masks) or one_value) and not is_masked_fill)
    if function is aten._to_copy.default:
        return crosses or args[0].is_cpu
    if function.overloadpacket is aten.repeat_interleave:
        return kwargs.get("output_size") is None
    copies = crosses and function.overloadpacket in _COPIES
    return copies or function.overloadpacket in _WAITING or not _DATA_DEPENDENT.isdisjoint(function.tags)
