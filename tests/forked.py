"""Runs `cabinet` in a fork of a process that has imported torch, which takes seconds each time."""

import multiprocessing
import os
import sys
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

from cabinet.cli.main import run

SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(["torch._dynamo", "timm", "torchvision", "onnx", "scipy.optimize"])
STREAMS = {1: "stdout", 2: "stderr"}


def _run(words, settings, folder):
    multiprocessing.set_start_method("fork", force=True)  # for its own workers, as in a new process
    for descriptor, name in STREAMS.items():
        os.dup2(os.open(Path(folder, name), os.O_WRONLY | os.O_CREAT), descriptor)
    os.environ.update(settings)
    sys.argv = ["cabinet", *words]
    run()


def command(*words, settings=None):
    with TemporaryDirectory() as folder:
        process = SERVER.Process(target=_run, args=([*map(str, words)], settings or {}, folder))
        process.start()
        process.join()
        written = (Path(folder, name).read_text() for name in STREAMS.values())
        return CompletedProcess(words, process.exitcode, *written)
