"""Work that a GPU records once and then replays, so that Python's time to launch it no longer counts."""

import gc
import warnings
from collections.abc import Callable, Hashable

import torch

from splatar.render.gpu.room import outgrown

Work = Callable[[], None]

_MOST_GRAPHS = 500  # each takes a little of the driver's memory
_FEWEST_RUNS = 16  # between asking whether the rasteriser has outgrown the graphs, which waits for the GPU


class RecordingWarning(RuntimeWarning):
    """A GPU would not record some work, which therefore runs without graphs."""


class Replays:
    """Runs each key's work as usual the first time, and from a CUDA graph after that. A CPU just runs it.

    The work must never wait for the GPU. It must read and write only tensors that stay in place, and keep none that it
    makes: the graphs share their memory.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self._runs, self._most_graphs = device, 0, _MOST_GRAPHS
        self._recorder = None if device.type == "cpu" else Recorder(device)
        self._warmed: set[Hashable] = set()
        self._graphs: dict[Hashable, Work] = {}

    def run(self, key: Hashable, work: Work, tidy: Work = lambda: None) -> None:
        """If a recording fails, the GPU has done none of it, and `tidy` drops what Python kept of it: gradients."""
        if self._recorder is None:
            return work()
        self._runs += 1
        if self._runs >= max(_FEWEST_RUNS, 2 * len(self._warmed)):
            self._runs = 0
            if outgrown():
                self._graphs.clear()
                self._recorder.forget()
        if key in self._warmed and key not in self._graphs and len(self._graphs) < self._most_graphs:
            try:
                if not self._graphs:
                    torch.cuda.empty_cache()  # the allocator cannot give back its spare memory while it records
                self._graphs[key] = self._recorder.record(work)
            except RuntimeError as error:  # a fault of the work itself will come again below
                tidy()
                self._graphs.clear()
                self._most_graphs = 0
                cause = str(error).partition("\n")[0]
                warnings.warn(f"Going on without CUDA graphs, more slowly ({cause}).", RecordingWarning, stacklevel=1)
        if key in self._graphs:
            return self._graphs[key]()
        self._warmed.add(key)
        return self._recorder.rehearse(work)


class Recorder:
    """Unlike `torch.cuda.graph`, it does not wait for the GPU and empty the allocator's cache for every graph."""

    def __init__(self, device: torch.device) -> None:
        self._stream, self._pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    def rehearse(self, work: Work) -> None:
        """Run `work` on the stream that records, so that kernels, workspaces and autograd's nodes are made for it."""
        usual = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(usual)
        with torch.cuda.stream(self._stream):
            work()
        usual.wait_stream(self._stream)

    def record(self, work: Work) -> Work:
        """What replays `work`, which has not run yet."""
        graph, collecting = torch.cuda.CUDAGraph(), gc.isenabled()

        def capture() -> None:
            graph.capture_begin(self._pool)
            try:
                work()
            finally:
                graph.capture_end()

        gc.disable()  # collecting an older graph would break the recording
        try:
            self.rehearse(capture)
        finally:
            if collecting:
                gc.enable()
        return graph.replay

    def forget(self) -> None:
        """After all graphs are dropped, since their pool goes with them."""
        self._pool = torch.cuda.graph_pool_handle()
