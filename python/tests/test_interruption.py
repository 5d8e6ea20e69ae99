"""Ctrl-C, in processes of their own. The work would never end, so no test depends on how fast the machine is."""

import subprocess
import sys
import textwrap

import pytest

import abreast as ab

PRELUDE = """
    import os, signal, threading, time
    import numpy as np
    import abreast as ab

    FOR_EVER = 10**15
    x, steps = ab.vector("x"), ab.scalar("steps", ab.i64)

    def chaos(start):
        return ab.foldl(lambda h: 3.9 * h * (1 - h), outputs_info=[start], n_steps=steps)

    def press(after=0.2):
        threading.Timer(after, os.kill, [os.getpid(), signal.SIGINT]).start()

    def is_interrupted(work):
        try:
            press()
            work()
        except KeyboardInterrupt:
            return True
"""


def run(program):
    source = textwrap.dedent(PRELUDE) + textwrap.dedent(program)
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=200, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_loop_stops_and_leaves_its_variables_as_they_were():
    run("""
        loops = [
            ("cpu", chaos(x[0]), 1),
            ("cpu", ab.map(chaos, x).sum(), 1000),
            ("cpu", ab.foldl(lambda v: ab.tanh(v - v.mean()), outputs_info=[x], n_steps=steps).sum(), 10**6),
            ("cpu", ab.map(lambda i: ab.sin(x[i % x.size] * i), ab.arange(steps)).sum(), 7),
            ("cpu", ab.while_loop(lambda h: h < x[0] * steps, lambda h: ab.sqrt(h + 1), 0.0), 1),
            ("interpreter", chaos(x[0]), 1),
        ]
        for device, result, length in loops:
            calls = ab.shared(0)
            f = ab.function([x, steps], result, updates={calls: calls + 1}, device=device)
            values = np.linspace(0.2, 0.3, length)
            f.compile(values, FOR_EVER)
            before = f(values, 3)
            assert is_interrupted(lambda: f(values, FOR_EVER))
            assert int(calls.get()) == 1 and f(values, 3) == before
            signal.signal(signal.SIGINT, signal.default_int_handler)  # as a notebook does
    """)


def test_a_call_goes_on_if_the_handler_raises_nothing():
    run("""
        f, presses = ab.function([x, steps], chaos(x[0])), []
        f.compile([0.3], FOR_EVER)

        def handler(*_):
            presses.append(f([0.5], 1))
            if len(presses) == 3:
                raise KeyboardInterrupt
            press()

        signal.signal(signal.SIGINT, handler)
        time.sleep(0.01)
        assert is_interrupted(lambda: f([0.3], FOR_EVER)) and presses == [0.975] * 3
    """)


def test_another_librarys_handler_may_come_and_go():
    run("""
        import faulthandler
        f = ab.function([x, steps], chaos(x[0]))
        f.compile([0.3], FOR_EVER)
        for change in (faulthandler.register, faulthandler.unregister):
            change(signal.SIGINT)
            time.sleep(0.01)
            f([0.3], 1)
        assert is_interrupted(lambda: f([0.3], FOR_EVER))
    """)


def test_a_compilation_stops_and_the_process_can_end_while_it_is_left_behind():
    printed = run("""
        def long_step(h):
            for k in range(400):
                h = ab.exp(ab.cos(h) + k / 400) + ab.log1p(h * h)
            return h

        f = ab.function([x], ab.map(long_step, x), device="cpu")
        assert is_interrupted(lambda: f.compile(np.ones(100))) and f.stats().compilations == 0
        print("stopped")
    """)
    assert printed == "stopped\n"


@pytest.mark.skipif(ab.Device.cuda_count() == 0, reason="no GPU")
def test_a_wait_for_the_gpu_returns():
    run("""
        calls = ab.shared(0)
        f = ab.function([x, steps], chaos(x[0]), updates={calls: calls + 1}, device="cuda")
        f.compile([0.3], FOR_EVER // 10**6)
        before = f([0.3], 3)
        assert is_interrupted(lambda: f([0.3], 2 * 10**8))
        assert int(calls.get()) == 1 and f([0.3], 3) == before
    """)
