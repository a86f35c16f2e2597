"""How many entries the tiles' lists have room for.

Asking the GPU how many a scene needs would make the host wait, so the room follows what earlier
scenes of the same size needed. Too little only costs time: see `layout.py`.
"""

import functools

import torch
from torch import Tensor

MAX_ENTRIES = 1 << 26  # about 2.5 GB while they are sorted
_SPARE, _LEAST = 1.25, 1024


class Room:
    """For the scenes of one size on one device."""

    @torch.inference_mode(False)  # the tensors outlive the call that makes them
    def __init__(self, device: torch.device) -> None:
        self.needed = torch.zeros(1, dtype=torch.int64, device=device)  # the most so far; the kernels raise it
        self._known = self.needed.to("cpu", non_blocking=True)  # pinned: the host's copy, a few calls behind
        self._measured = False
        self.limit = MAX_ENTRIES

    def capacity(self, total: Tensor) -> int:
        """Only the first call waits to read `total`, the (1,) number of entries of the scene at hand."""
        if not self._measured:
            self._known.copy_(self.needed.copy_(total))
            self._measured = True
        capacity = min(int(_SPARE * int(self._known)) + _LEAST, self.limit)
        if torch.cuda.is_current_stream_capturing():
            _captured[self] = min(capacity, _captured.get(self, capacity))
        else:
            self._known.copy_(self.needed, non_blocking=True)
        return capacity

    def outgrown(self, capacity: int) -> bool:
        return capacity < min(int(self._known.copy_(self.needed)), self.limit)


_captured: dict[Room, int] = {}  # the least capacity in any graph. Graphs write to these rooms, so they are kept.


@functools.lru_cache(maxsize=4096)
def room_for(device: torch.device, count: int, width: int, height: int) -> Room:
    return Room(device)


def outgrown() -> bool:
    """Whether a scene has needed more room than a captured CUDA graph has. This waits for the GPU.

    The graph's pictures are still right, but it will be faster once it is captured again. After a
    yes, all graphs count as dropped, and only those captured later are watched.
    """
    short = [room for room, capacity in _captured.items() if room.outgrown(capacity)]  # each learns its latest need
    if short:
        _captured.update(dict.fromkeys(_captured, MAX_ENTRIES))
    return bool(short)
