"""What the benchmarks share: timing two programs in turn, and the processor's peak."""

import time

import torch


def in_turn(rounds, **programs):
    """Each program's total seconds. Taking turns, they meet the same drift in the machine's speed."""
    seconds = dict.fromkeys(programs, 0.0)
    for number in range(rounds):
        for name, program in programs.items():
            started = time.perf_counter()
            program(number)
            seconds[name] += time.perf_counter() - started
    return seconds


def peak():
    """The best rate of large float32 matrix products, in operations a second, by torch or by numpy."""
    matrix = torch.randn(2048, 2048)
    programs = {"torch": lambda _: matrix @ matrix, "numpy": lambda _: matrix.numpy() @ matrix.numpy()}
    return 2 * 2048**3 / min(min(in_turn(1, **{name: run})[name] for _ in range(5)) for name, run in programs.items())
