"""What a compiled function does around its graph: arguments, shared variables, errors and copies."""

import pickle

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from compare import normal, scan
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode, get_mode
from pytensor.raise_op import Assert, CheckAndRaise

from abreast.pytensor import AbreastLinker, compiled, set_default

x = pt.vector("x")


def function(inputs, outputs, **options):
    return pytensor.function(inputs, outputs, mode="ABREAST", **options)


def test_outputs_are_fresh_arrays():
    weights, argument = pytensor.shared(np.ones(2)), np.array([1.0, 2.0])
    f = function([x], [x, x, x[::-1], weights, pt.as_tensor([5.0, 6.0]), 2 * x, 2 * x])
    arrays = [argument, weights.get_value(borrow=True), *f(argument), *f(argument)]
    for k, array in enumerate(arrays):
        assert type(array) is np.ndarray
        assert array.flags.writeable
        assert not any(np.shares_memory(array, other) for other in arrays[:k])


def test_lists_and_read_only_and_strided_arguments():
    f = function([x], x + 1)
    frozen = np.arange(4.0)
    frozen.flags.writeable = False
    assert f([1, 2]).tolist() == [2, 3]
    assert f(frozen[::-2]).tolist() == [4, 2]


def test_scalar_types():
    a = pytensor.scalar.float64("a")
    result = function([a], a * a)(3.0)
    assert result == 9
    assert isinstance(result, np.float64)


def test_updates_and_set_value():
    total = pytensor.shared(np.zeros(2))
    f = function([x], total.sum(), updates={total: total + x})
    assert [f([1, 2]), f([1, 2])] == [0, 3]
    total.set_value(np.ones(3))
    assert f([1, 2, 3]) == 3
    assert total.get_value().tolist() == [2, 3, 4]
    function([], [], updates={total: total[1:]})()
    assert total.get_value().tolist() == [3, 4]


def test_copies_and_pickles():
    weight, other = pytensor.shared(2.0), pytensor.shared(5.0)
    f = function([x], scan(lambda x: x * weight, x))
    for copy, factor in ((pickle.loads(pickle.dumps(f)), 2), (f.copy(), 2), (f.copy(swap={weight: other}), 5)):
        assert copy([1.0]).tolist() == [factor]
        assert compiled(copy).stats().calls == 1


def test_the_mode_of_an_inner_function():
    """These ops take the results from the function's cells."""
    op = OpFromGraph([x], [2 * x], mode="ABREAST")
    outputs = [op(x), scan(lambda x, h: h + x, x, pt.zeros(()), mode="ABREAST")]
    assert np.array(pytensor.function([x], outputs, mode="FAST_COMPILE")([1, 2])).tolist() == [[2, 4], [1, 3]]


def test_explain():
    f = function([x], scan(lambda x: 2 * x, x, name="doubling"))
    assert "doubling" in compiled(f).explain()
    with pytest.raises(TypeError, match="ABREAST"):
        compiled(pytensor.function([x], x + 1, mode="FAST_COMPILE"))


def test_options_reach_abreast():
    f = pytensor.function([x], pt.log(x), mode=Mode(AbreastLinker(check_finite=True), "fast_run"))
    for each in (f, pickle.loads(pickle.dumps(f))):
        with pytest.raises(AssertionError, match="log"):
            each([-1.0])


def test_the_rewrites_of_a_mode_apply_to_inner_graphs():
    y = scan(lambda x: Assert("positive")(x, x > 0), x)
    f = pytensor.function([x], y, mode=get_mode("ABREAST").including("local_remove_all_assert"))
    assert f([-1.0]).tolist() == [-1]


class TooLargeError(Exception):
    pass


def test_checks_keep_their_class_and_text():
    count = pytensor.shared(0)
    text = 'at most {1}: "é"\n'
    y = scan(lambda x: CheckAndRaise(TooLargeError, text)(x, x <= 1), Assert(text)(x, x[0] >= 0, x.size > 1))
    f = function([x], y, updates={count: count + 1})
    for argument, error in (([0, 2], TooLargeError), ([-1, 0], AssertionError), ([0], AssertionError)):
        with pytest.raises(error) as caught:
            f(argument)
        assert (type(caught.value), str(caught.value)) == (error, text)
    assert f([0, 1]).tolist() == [0, 1]
    assert count.get_value() == 1


@pytest.mark.parametrize(
    ("output", "error", "text"),
    [
        (x[5], IndexError, "index 5"),
        (x[[0, 3]], IndexError, "index 3"),
        (x + x[1:], ValueError, "do not match"),
        (x + x[2:], ValueError, "broadcasts"),
        (x.reshape((2, -1)), ValueError, "cannot become"),
        (pt.specify_shape(x, 2), AssertionError, "not"),
        (pt.split(x, [1, 1], n_splits=2)[0], ValueError, "do not add up"),
    ],
)
def test_errors_at_the_call(output, error, text):
    f = function([x], output)
    with pytest.raises(error, match=text):
        f(normal(3))


def test_errors_advise_in_pytensors_words():
    with pytest.raises(ValueError, match="specify_broadcastable") as caught:
        function([x], x + x[2:])(normal(3))
    assert "symbolic" not in str(caught.value)


def test_the_default_mode_can_be_abreast():
    with pytensor.config.change_flags(mode=pytensor.config.mode):
        set_default(device="cpu")
        assert compiled(pytensor.function([x], x + 1))([1])[0] == 2
