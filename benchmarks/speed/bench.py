"""Timing whole processes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent


class Timed(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak of its largest process."""
    output: str

    @property
    def result(self):
        return json.loads(self.output.splitlines()[-1])


class Bench:
    def __init__(self, data, scratch, peer_python):
        self.data, self.inputs, self._peer_python = data, scratch / "inputs", peer_python
        self.inputs.mkdir(parents=True, exist_ok=True)
        self.work = Path(tempfile.mkdtemp(dir=scratch))

    def __enter__(self):
        self.empty_the_cache()
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.work)

    def empty_the_cache(self):
        os.environ["MAMMOLAB_CACHE"] = str(self.new_folder())

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.work))

    def input(self, name, write):
        """A folder that `write` fills the first time."""
        if not (folder := self.inputs / name).exists():
            write(draft := self.new_folder())
            draft.rename(folder)
        return folder

    def mammolab(self, *arguments, status=0):
        return timed(sys.executable, "-m", "mammolab", *arguments, status=status)

    def script(self, name, *arguments):
        return timed(sys.executable, HERE / name, *arguments)

    def peer(self, name, *arguments):
        return timed(self._peer_python, HERE / "peers" / name, *arguments)


def timed(*command, status=0):
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        _, ended, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(ended)
        output.seek(0), errors.seek(0)
        if process.returncode != status:
            sys.exit(f"{command} failed:\n{errors.read()}")
        return Timed(seconds, usage.ru_maxrss * 1024 / 1e9, output.read())


def beside(theirs, ours):
    """Seconds, with how many times as fast mammolab is."""
    return f"{theirs:.1f} s ({theirs / ours:.1f}x)"
