"""Choosing a version of CUDA, finding it, and doing without a GPU that cannot be used."""

import pytest

# The stand-in GPU computes nothing, so a right result is the CPU's.
PROGRAM = """
    import os
    import numpy as np
    import abreast as ab

    def squarer(dtype="float64", **options):
        m = ab.matrix("m", dtype)
        return ab.function([m], (m + 1) @ m, **options)

    def device_of(f, order=600, dtype="float64"):
        (result,) = f.call([np.ones((order, order), dtype)])
        assert result.device != ab.Device.cpu() or (np.asarray(result) == 2 * order).all()
        return str(result.device.name)
"""


@pytest.fixture(autouse=True)
def _needs_both_back_ends(machine):
    if any("this build of Abreast has no" in row for row in machine.doctor().values()):
        pytest.skip("a back end was left out of the build")


UNUSABLE = {
    "v100_with_cuda_13": ({"gpus": [70]}, {}, "cannot compile for sm_70; install the CUDA 12 toolkit"),
    "rtx_50_with_cuda_12.4": ({"gpus": [120]}, {"version": "12.4"}, "cannot compile for sm_120; install a newer"),
    "too_old": ({"gpus": [50]}, {"version": "12.4"}, "the GPU is sm_50, and Abreast needs sm_60"),
    "old_driver": ({"cuda": "12.2"}, {}, "the driver is for CUDA 12.2, and cannot load the code of NVRTC 13.0"),
    "no_context": ({"contexts": False}, {}, "opening the GPU failed: the device is busy"),
    "full": ({"free": 1000}, {}, "out of memory on cuda:0"),
    "no_cublas": ({}, {"blas": False}, "cannot load cuBLAS"),
    "no_nvrtc": ({}, None, "cannot load NVRTC"),
    "no_device": ({"gpus": []}, {}, "the CUDA driver does not start"),
}


@pytest.mark.parametrize("fault", UNUSABLE)
def test_a_gpu_that_cannot_be_used_means_the_cpu_unless_it_was_named(machine, fault):
    driver, cuda, reason = UNUSABLE[fault]
    machine.install_driver(**driver)
    if cuda is not None:
        machine.install_cuda(**cuda)
    report = machine.python(
        PROGRAM,
        """
        f = squarer()
        f.compile(np.ones((600, 600)))
        assert [device_of(f, order) for order in (4, 600, 600)] == ["cpu"] * 3
        print(f.explain(), "===")
        try:
            device_of(squarer(device="cuda"))
        except ab.DeviceError as error:
            print(error)
        """,
    )
    explanation, error = report.split("===")
    assert explanation.startswith("Device: cpu, since the GPU cannot be used")
    assert reason in explanation
    assert reason in error
    assert ("0 MiB free" if fault == "full" else reason) in "\n".join(machine.doctor().values())


def test_the_reason_is_given_before_any_call(machine):
    machine.install_driver(gpus=[70])
    machine.install_cuda()
    assert "cannot compile for sm_70" in machine.python(PROGRAM, "print(squarer().explain())")
    assert machine.doctor()["cuda:0"].startswith("cannot be used: NVRTC 13.0")


def test_a_full_gpu_is_tried_again(machine):
    machine.install_driver(free=1000)
    machine.install_cuda()
    machine.python(
        PROGRAM,
        """
        f = squarer()
        assert device_of(f) == "cpu"
        os.environ["STAND_IN_FREE"] = str(1 << 32)
        assert device_of(f) == "cuda:0"
        assert f.explain().startswith("Device: cuda:0 (estimates")
        """,
    )


def test_variables_and_arguments_come_back_from_a_gpu_that_fails(machine):
    machine.install_driver()
    machine.install_cuda(blas=False)
    machine.python(
        PROGRAM,
        """
        w = ab.shared(np.ones((600, 600)), "w")
        step = ab.function([], [], updates={w: w @ w})
        step(), step()
        assert (np.asarray(w.get()) == 600**3).all()

        f = squarer()
        assert (np.asarray(f(ab.Tensor(np.ones((600, 600))).to("cuda"))) == 1200).all()
        assert "cannot load cuBLAS" in f.explain()
        """,
    )


@pytest.mark.parametrize(
    ("driver", "gpus", "installed", "chosen"),
    [
        ("13.0", [90], [("12.8", "system"), ("13.0", "system")], "13.0"),
        ("12.2", [90], [("12.8", "system"), ("13.0", "system")], "12.8"),
        ("13.0", [70], [("12.8", "system"), ("13.0", "system")], "12.8"),
        ("13.0", [90, 70], [("12.4", "home"), ("13.0", "system")], "12.4"),
        ("13.0", [120], [("12.4", "system"), ("12.8", "wheels")], "12.8"),
        ("13.0", [90], [("12.8", "home"), ("13.0", "system", False)], "12.8"),
        ("13.0", [90], [("13.0", "home")], "13.0"),
        ("13.0", [90], [("13.0", "wheels")], "13.0"),
        ("12.4", [90], [("12.4", "wheels")], "12.4"),
    ],
)
def test_all_libraries_come_from_the_cuda_that_suits_the_machine(machine, driver, gpus, installed, chosen):
    machine.install_driver(driver, gpus)
    for cuda in installed:
        machine.install_cuda(*cuda)
    machine.python(
        PROGRAM, f"assert device_of(squarer()) == 'cuda:0'; device_of(squarer(device='cuda:{len(gpus) - 1}'))"
    )
    # Python finds wheels by its own path, and other programs by this.
    machine.environment["VIRTUAL_ENV"] = str(machine.root / "venv")
    rows = machine.doctor()
    assert rows["GPU compiler"].startswith(f"NVRTC {chosen} ")
    assert rows["cuBLAS"].startswith(f"{chosen}.0 ")
    assert rows["cuSOLVER"].startswith(f"{chosen}.0 ")


def test_cublas_of_another_major_version_is_not_taken(machine):
    machine.install_driver("12.4")
    machine.install_cuda("12.4", blas=False)
    machine.install_cuda("13.0")
    assert "pip install nvidia-cublas-cu12" in machine.doctor()["cuBLAS"]


def test_placement_knows_how_slow_f64_is(machine):
    machine.install_cuda()

    def seconds_on_gpu(ratio):
        machine.install_driver(f64=ratio)
        assert f"f64 at 1/{ratio} " in machine.doctor()["cuda:0"]
        reports = machine.python(PROGRAM, "print(squarer('float32').explain(), squarer('float64').explain())")
        return [float(part.split("; ")[1].split(" s on a GPU")[0]) for part in reports.split("estimates")[1:]]

    (fast_f32, fast_f64), (slow_f32, slow_f64) = seconds_on_gpu(2), seconds_on_gpu(64)
    assert slow_f32 == fast_f32
    assert slow_f64 / fast_f64 == pytest.approx(32, rel=0.05)


def test_a_call_leaves_the_threads_context_as_it_was(machine):
    machine.install_driver(gpus=[90, 90])
    machine.install_cuda()
    machine.python(
        PROGRAM,
        """
        import ctypes

        driver, current = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        h = ab.matrix("h")
        for context in (None, 1, 2):
            driver.cuCtxSetCurrent(ctypes.c_void_p(context))
            last = ab.reduce(lambda h: ab.tanh(h @ h), outputs_info=[h], n_steps=20)
            f = ab.function([h], last, device="cuda:1")
            for _ in range(3):
                f(np.ones((600, 600)))
            with ab.Profiler():
                f(np.ones((600, 600)))
            del f
            driver.cuCtxGetCurrent(ctypes.byref(current))
            assert current.value == context
        """,
    )


def test_ctrl_c_returns_from_a_wait_for_a_gpu_that_is_never_done(machine):
    machine.install_driver()
    machine.install_cuda()
    printed = machine.python(
        PROGRAM,
        """
        import signal, threading
        calls, x = ab.shared(np.zeros(2)), ab.vector("x")
        f = ab.function([x], x + 1, updates={calls: calls + x}, device="cuda")
        f.compile(np.ones(2))
        calls.set([3, 4])
        os.environ["STAND_IN_BUSY"] = "1"
        try:
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            f(np.ones(2))
        except KeyboardInterrupt:
            del os.environ["STAND_IN_BUSY"]
            print(calls.get().numpy(), f(np.ones(2)).shape)
        """,
    )
    assert printed == "[3. 4.] (2,)\n"
