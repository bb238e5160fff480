"""Processes that fill the compile cache side by side.

They also spare the caller the 300 MB that a compiler never gives back. A stage is named by one byte: each
worker takes the next from a pipe that all share, and answers with one when it is done. Whatever they fail to
leave in the cache, the caller compiles when it gets there, and meets the error itself.
"""

import os
import subprocess
import sys
from contextlib import ExitStack
from io import FileIO

from agent.cli.main import tune_process
from agent.cli.messages import with_progress
from agent.cli.settings import Settings
from agent.cli.warm_up import STAGES
from agent.policy import load_policy


def compile_stages(**wanted: bool) -> None:
    from joblib import cpu_count

    stages = bytes(number for number, name in enumerate(STAGES) if wanted[name])
    with ExitStack() as stack:
        (queue, queue_end), (answers, answers_end) = _pipe(stack), _pipe(stack)
        with queue_end:
            queue_end.write(stages)
        with answers_end:
            for _ in range(min(cpu_count(), len(stages))):
                worker = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=queue,
                    stdout=answers_end,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                )
                stack.enter_context(worker)
                stack.callback(worker.kill)
        for _ in with_progress(iter(lambda: answers.read(1), b""), len(stages), "compiling"):
            pass


def _pipe(stack: ExitStack) -> tuple[FileIO, FileIO]:
    reading, writing = os.pipe()
    return stack.enter_context(FileIO(reading)), stack.enter_context(FileIO(writing, "w"))


def _work() -> None:
    policy, stages = load_policy(Settings()), list(STAGES.values())
    while number := os.read(sys.stdin.fileno(), 1):
        stages[number[0]](policy)
        os.write(sys.stdout.fileno(), number)


if __name__ == "__main__":
    tune_process()
    _work()
    os._exit(0)
