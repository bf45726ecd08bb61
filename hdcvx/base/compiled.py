"""The one way in which kernels are compiled."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.registry import CPUDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])


class _RunningClock(event.Listener):
    """Monotonic seconds that stand still while Numba compiles, so that a first call keeps its time limit."""

    def __init__(self) -> None:
        self._depth, self._state = 0, (0.0, math.inf)  # the seconds left out, and the reading to stop at

    def now(self) -> float:
        skipped, stop = self._state
        return min(time.monotonic() - skipped, stop)

    def on_start(self, _: event.Event) -> None:
        """Numba holds its compiler lock here and at the end, and compiles a kernel's callees in between."""
        self._depth += 1
        self._state = self._state[0], self.now()

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if not self._depth:
            self._state = time.monotonic() - self._state[1], math.inf


CLOCK = _RunningClock()
event.register("numba:compile", CLOCK)


class _Kernel(CPUDispatcher):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Numba runs Python to return an array, and turns a Ctrl-C that lands there into a `SystemError`."""
        try:
            return CPUDispatcher.__call__(self, *arguments, **options)
        except SystemError as error:
            cause = error.__cause__
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            raise (cause or error) from None


def _compile(function: Function, fastmath: set[str] | bool) -> Function:
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no writable folder: a read-only install compiles in each process
        compiled = numba.njit(**options)(function)
    if isinstance(compiled, CPUDispatcher):  # it is not under NUMBA_DISABLE_JIT
        compiled.__class__ = _Kernel
    return compiled


def kernel(function: Function) -> Function:
    """Compile and cache a function on arrays. Sums may be reordered; NaN and infinity keep their meaning.

    Python sees Ctrl-C only between calls, so a kernel runs a bounded number of steps and returns.
    Numba's cache watches one file, so an edit to a kernel does not reach its callers in other files.
    """
    return _compile(function, {"reassoc", "contract"})


def exact_kernel(function: Function) -> Function:
    """A kernel whose arithmetic runs exactly as written, also when another kernel calls it."""
    return _compile(function, False)
