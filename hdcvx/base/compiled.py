"""The one way in which kernels are compiled."""

import hashlib
import linecache
import math
import threading
import time
from collections.abc import Callable
from functools import update_wrapper
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted, typeof_impl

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


class _Kernel:
    """A function that Numba compiles on first use, when all that it refers to has been defined."""

    _lock = threading.Lock()

    def __init__(self, function: Any, fastmath: set[str] | bool) -> None:
        update_wrapper(self, function)
        self.function, self._name, self._dispatcher = function, function.__qualname__, None
        self.options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True}

    def dispatcher(self) -> Any:
        """Numba's cache watches one file and goes by name. So the name gets a digest of all that is used."""
        with self._lock:
            if self._dispatcher is None:
                digest = hashlib.sha256(repr(_contents(self, (), [])).encode()).hexdigest()
                self.function.__qualname__ = f"{self._name}_{digest[:12]}"
                try:
                    self._dispatcher = numba.njit(cache=True, **self.options)(self.function)
                except RuntimeError:  # no writable folder: a read-only install compiles in each process
                    self._dispatcher = numba.njit(**self.options)(self.function)
        return self._dispatcher

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Numba runs Python to return an array, and turns a Ctrl-C that lands there into a `SystemError`."""
        try:
            return (self._dispatcher or self.dispatcher())(*arguments, **options)
        except SystemError as error:
            cause = error.__cause__
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            raise (cause or error) from None

    def __reduce__(self) -> str:
        return self._name  # pickled by name, as a function is


@typeof_impl.register(_Kernel)
def _type_in_another_kernel(value: _Kernel, context: Any) -> Any:
    return typeof_impl(value.dispatcher(), context)


def _contents(value: Any, names: tuple[str, ...], seen: list[Any]) -> object:
    """The code and constants that Numba compiles in for a value, of which its user reads these attributes.

    It is the same in every process. Code is read from memory, since its file may have been replaced.
    """
    match value:
        case _Kernel():
            return _contents(value.options, (), seen), _definition(value.function, seen)
        case _ if is_jitted(value):
            return _definition(value.py_func, seen)
        case FunctionType() if _is_ours(value):  # only the file shows what an `overload` puts in its place
            return _definition(value, seen), linecache.getlines(value.__code__.co_filename)
        case ModuleType() | type() if _is_ours(value):  # a name is followed once, or packages would loop
            return [
                _contents(getattr(value, name, None), tuple(n for n in names if n != name), seen)
                for name in (*names, "_fields")
            ]
        case CodeType():
            return value.co_code, value.co_names, value.co_varnames, _contents(value.co_consts, (), seen)
        case dict():
            return {key: _contents(item, names, seen) for key, item in value.items()}
        case tuple() | list():
            return [_contents(item, names, seen) for item in value]
        case set() | frozenset():
            return sorted(map(repr, value))
        case np.ndarray():
            return value.dtype, value.shape, value.tobytes()
    return repr(value).partition(" at 0x")[0]


def _definition(function: Any, seen: list[Any]) -> object:
    if function in seen:
        return seen.index(function)
    seen.append(function)
    names, closure = _names(function.__code__), [cell.cell_contents for cell in function.__closure__ or ()]
    outside = [function.__globals__.get(name) for name in names]
    return _contents([function.__code__, function.__defaults__, closure, outside], names, seen)


def _names(code: CodeType) -> tuple[str, ...]:
    """The globals and attributes that code reads, also in its comprehensions and inner functions."""
    return sum((_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)), code.co_names)


def _is_ours(value: Any) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else value.__module__
    return str(module).partition(".")[0] == "hdcvx"


def kernel(function: Function) -> Function:
    """Compile and cache a function on arrays. Sums may be reordered; NaN and infinity keep their meaning.

    Python sees Ctrl-C only between calls, so a kernel runs a bounded number of steps and returns.
    """
    return cast(Function, _Kernel(function, {"reassoc", "contract"}))


def exact_kernel(function: Function) -> Function:
    """A kernel whose arithmetic runs exactly as written, also when another kernel calls it."""
    return cast(Function, _Kernel(function, False))
