"""Runs jobs in another process, so that a crash, a hang or a CUDA error costs only one of them."""

import importlib
import multiprocessing
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from timing import WrongOutput


class JobFailed(Exception):
    pass


class Worker:
    """Its process starts with the first job, and anew after a failure that may have harmed it."""

    def __init__(self) -> None:
        self._process: BaseProcess | None = None

    def call(self, job: str, *arguments: Any, seconds: float = 300) -> Any:
        """`job` is `module.function`."""
        if not self._process:
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=[theirs])
            self._process.start()
            theirs.close()
        try:
            self._pipe.send((job, arguments))
            answered = self._pipe.poll(seconds)
            result, error, healthy = (
                self._pipe.recv() if answered else (None, f"no end in {seconds} s", False)
            )
        except (EOFError, ConnectionError):
            self._process.join()
            result, error, healthy = None, f"exit status {self._process.exitcode}", False
        if not healthy:
            self.close()
        if error:
            raise JobFailed(error)
        return result

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None


def _serve(pipe: Connection) -> None:
    while True:
        job, arguments = pipe.recv()
        module, function = job.rsplit(".", 1)
        try:
            pipe.send((getattr(importlib.import_module(module), function)(*arguments), None, True))
        except Exception as error:
            pipe.send((None, f"{type(error).__name__}: {error}", isinstance(error, WrongOutput)))
