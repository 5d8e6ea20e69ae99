"""Programs with many threads, small stacks, forks and daemons."""

import pytest

IMPORTS = """
    import itertools, os, signal, sys, threading, time
    import numpy as np
    import abreast as ab

    x, m = ab.vector("x"), ab.matrix("m")

    def repeat(work, threads=1):
        '''Returns once each daemon thread has begun.'''
        begun = threading.Barrier(threads + 1)
        def run():
            begun.wait()
            for count in itertools.count():
                work(count)
        for _ in range(threads):
            threading.Thread(target=run, daemon=True).start()
        begun.wait()
"""

WORK = {
    "calls": "f = ab.function([x], ab.sin(x)); work = lambda _: f(np.ones(10_000))",
    "conversions": "f = ab.function([x], x + 1); work = lambda _: f([1] * 1000)",
    "products": "f = ab.function([m], ab.cholesky(m @ m)); work = lambda _: f(np.eye(400))",
    "compilations": "work = lambda count: ab.function([x], ab.sin(x) + count)(np.ones(3))",
    "steps": "work = lambda _: ab.scan(lambda v: time.sleep(0.01) or v + 1, [x])",
    "gradient_checks": "work = lambda _: ab.verify_grad(lambda v: time.sleep(0.01) or v * v, [np.ones(3)])",
}
ENDLESS = """
    f = ab.function([m], ab.reduce(lambda h: ab.tanh(h @ h), outputs_info=[m], n_steps=10**12))
    f.compile(np.eye(300))
    work = lambda _: f(np.eye(300))
"""


@pytest.fixture
def host(machine):
    del machine.environment["ABREAST_THREADS"]
    return machine


@pytest.mark.parametrize("work", [*WORK.values(), ENDLESS], ids=[*WORK, "an_endless_call"])
def test_python_ends_cleanly_while_daemon_threads_work(host, work):
    assert host.python(IMPORTS, work, "repeat(work, threads=2); time.sleep(0.3); print('done')") == "done\n"


FORKS = """
    def in_children(count, check):
        for _ in range(count):
            time.sleep(0.01)
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(0 if check() else 1)
            assert os.waitpid(child, 0)[1] == 0
"""


def test_a_child_finds_variables_free_and_updated_together(host):
    host.python(
        IMPORTS,
        FORKS,
        """
        a, b = ab.shared(np.zeros(1 << 20), "a"), ab.shared(0.0, "b")
        step = ab.function([], [], updates={a: a + 1, b: b + 1})
        step()
        repeat(lambda _: step())

        def check():
            before = np.asarray(b.get())
            step()
            return np.asarray(a.get())[-1] == np.asarray(b.get()) == before + 1

        in_children(10, check)
        """,
    )


@pytest.mark.parametrize("kind", ["products", "compilations"])
def test_a_child_can_do_what_another_thread_was_doing(host, kind):
    host.python(IMPORTS, FORKS, WORK[kind], "repeat(work, threads=2); in_children(5, lambda: work(0) is not None)")


def test_a_child_can_call_a_function_that_was_making_a_plan(host):
    host.python(
        IMPORTS,
        FORKS,
        """
        f = ab.function([m], ab.det(m))
        repeat(lambda count: f(np.eye(count % 100 + 3)))
        in_children(3, lambda: f(2 * np.eye(2)) == 4)
        """,
    )


def test_only_so_many_threads_are_inside_openblas_at_once(host, build):
    host.environment["LD_PRELOAD"] = str(build("crowd.c", "crowd.so"))
    report = host.python(
        IMPORTS,
        """
        import ctypes
        from concurrent.futures import ThreadPoolExecutor

        f = ab.function([m], m @ m, schedule="device", threads=1)
        with ThreadPoolExecutor(192) as pool:
            list(pool.map(f, [np.eye(200)] * 192))
        print(ctypes.c_int.in_dll(ctypes.CDLL(None), "most_inside").value)
        """,
    )
    room = int(host.doctor()["BLAS"].partition("MAX_THREADS=")[2] or 25)
    assert 1 < int(report) <= max(room, 25)


ON_A_SMALL_STACK = """
    from concurrent.futures import ThreadPoolExecutor

    threading.stack_size(256 << 10)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
"""


@pytest.mark.parametrize("device", ["cpu", "interpreter"])
def test_deep_branches_need_no_deep_stack(host, device):
    work = f"""
        def work():
            s = ab.scalar("s")
            y = s
            for level in range(400):
                y = ab.cond(s > level - 400, y + 1, s)
            f = ab.function([s], y, device="{device}")
            assert f(1.0) == 401
            f.ir(), f.explain(), f.graphviz()
            assert ab.from_text(ab.to_text(f), device="interpreter")(1.0) == [401]
            for slope in ab.grad(y, s), ab.jvp(y, s, 1.0):
                assert ab.function([s], slope, device="interpreter")(1.0) == 1
    """
    host.python(IMPORTS, work, ON_A_SMALL_STACK)


def test_steps_that_outgrow_the_stack_get_an_error(host):
    work = """
        def nest(v):
            return ab.reduce(nest, outputs_info=[v], n_steps=2)

        def work():
            sys.setrecursionlimit(100_000)
            try:
                nest(x)
            except ab.Error as error:
                print(error)
    """
    assert "loops nest too deeply for this thread's stack" in host.python(IMPORTS, work, ON_A_SMALL_STACK)
