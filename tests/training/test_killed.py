import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import showtell
from showtell.errors import ShowtellError


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot pause a process")
def test_a_killed_process_leaves_a_run_that_resumes_to_the_same_weights(project):
    command = [sys.executable, "-m", "showtell", "train", "--name", "killed", "--init", "base", "--epochs", "3"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not Path("runs/killed/resume.safetensors").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(ShowtellError, match="Another showtell process"):
                showtell.train(name="killed", resume=True)
        finally:
            process.kill()
    resumed, whole = showtell.train(name="killed", resume=True), showtell.train(init="base", epochs=3)
    assert resumed.best_weights.read_bytes() == whole.best_weights.read_bytes()
