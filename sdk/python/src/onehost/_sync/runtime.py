"""What waiting means on a thread."""

from collections.abc import Callable
from contextlib import nullcontext as uninterrupted
from threading import Lock
from time import sleep
from typing import TypeVar

__all__ = ["Lock", "blocking", "sleep", "uninterrupted"]

T = TypeVar("T")


def blocking(work: Callable[..., T], *arguments: object) -> T:
    return work(*arguments)
