"""Verified modules, from the cache or from a worker process."""

from __future__ import annotations

from derive.request import Request
from lossproof import worker
from proofs.cache import one_at_a_time
from proofs.report import VerifiedModule, recall_module

TIME_LIMIT = 300


def verified_module(
    request: Request, backend: str, progress: worker.Progress | None = None
) -> VerifiedModule:
    if module := recall_module(request, backend):
        return module
    with one_at_a_time(repr((request, backend))):
        if module := recall_module(request, backend):
            return module
        task = "proofs.verification:verify"
        return worker.run(task, request, [backend], seconds=TIME_LIMIT, progress=progress)[0]
