import json
import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def sdk():
    """`sdk(fake, …)` makes a call to that fake with its vendor's SDK, and gives the reply."""
    python = Path(os.environ["SDK_VENV"]).absolute() / "bin/python"
    command = [python, Path(__file__).with_name("sdk_process.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    # With no environment, the SDKs find no proxy and no credentials.
    with subprocess.Popen(command, env={}, text=True, **pipes) as process:

        def call(fake, *arguments, **settings):
            line = json.dumps([fake.connection | settings, *arguments])
            print(line, file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            assert "failure" not in answer, answer["failure"]
            return answer["reply"]

        yield call
