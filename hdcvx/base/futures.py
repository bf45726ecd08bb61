"""Calls in other threads. An executor would refuse them from a thread that outlives the main one."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import cache, partial
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

Result = TypeVar("Result")


def in_new_thread(call: Callable[[], Result]) -> Future[Result]:
    future: Future[Result] = Future()
    Thread(target=copy_context().run, args=(_fulfil, future, call)).start()
    return future


def in_lasting_thread(call: Callable[[], Result]) -> Result:
    """The result of a call to a library that counts the threads that it has met. All calls share one."""
    future: Future[Result] = Future()
    _lasting_queue(os.getpid()).put(partial(_fulfil, future, call))
    return future.result()


@cache
def _lasting_queue(process: int) -> SimpleQueue[Callable[[], None]]:
    """One for each process, since a fork does not inherit threads."""
    queue: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            queue.get()()

    Thread(target=serve, daemon=True).start()
    return queue


def _fulfil(future: Future[Result], call: Callable[[], Result]) -> None:
    try:
        future.set_result(call())
    except BaseException as error:
        future.set_exception(error)
