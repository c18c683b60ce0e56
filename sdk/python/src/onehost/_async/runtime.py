"""What waiting means on an event loop."""

from collections.abc import Callable
from typing import TypeVar

import anyio
from anyio import Lock, sleep

__all__ = ["Lock", "blocking", "sleep", "uninterrupted"]

T = TypeVar("T")


async def blocking(work: Callable[..., T], *arguments: object) -> T:
    """Does something that waits for the disk."""
    return await anyio.to_thread.run_sync(work, *arguments)


def uninterrupted() -> anyio.CancelScope:
    """For clean-up that has to happen in a task that was cancelled."""
    return anyio.CancelScope(shield=True)
