"""Streams and graphs for the pretended GPU, held to the signatures of torch's own."""

from contextlib import contextmanager, nullcontext
from unittest.mock import create_autospec, patch

import torch


@contextmanager
def pretended_graphs(gpu):
    real_graph, real_stream = torch.cuda.CUDAGraph, torch.cuda.Stream

    def stream(device=None):
        return create_autospec(real_stream, instance=True, device=device)

    def graph():
        fake, steps, may_sync = create_autospec(real_graph, instance=True), [], gpu.may_sync

        def begin(pool):
            gpu.graph, gpu.may_sync = steps, False

        def end():
            gpu.graph, gpu.may_sync = None, may_sync

        def replay():
            with torch.utils._python_dispatch._disable_current_modes(), torch.no_grad():
                for step in steps:
                    step()

        fake.capture_begin.side_effect, fake.capture_end.side_effect, fake.replay.side_effect = begin, end, replay
        return fake

    fakes = {"Stream": stream, "current_stream": stream, "stream": nullcontext, "graph_pool_handle": object}
    with patch.multiple(torch.cuda, CUDAGraph=graph, **fakes):
        yield
