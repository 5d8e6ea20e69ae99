"""Writes the values that test_special_functions.py checks against. Needs mpmath.

    python python/tests/special_values.py > python/tests/special_values.txt

Each line has a function's name, its arguments, its value, and those of its derivatives that have no closed form.
"""

import itertools

import mpmath as mp
import scipy.special as sp

mp.mp.dps = 40
# Beyond this shape mpmath's series take too long, and the density is integrated.
LARGE = 500


def write(name, *numbers):
    print(name, *(repr(float(x)) for x in numbers))


def with_slopes(function, arguments, count):
    """The value, and the derivatives by the first `count` arguments. Each may be 1e-300 of the terms that make it."""
    with mp.workdps(400):
        point = [mp.mpf(x) for x in arguments]
        value = function(*point)
        steps = [(abs(x) or 1) * mp.mpf(10) ** -30 for x in point[:count]]
        return [value] + [
            (function(*point[:k], point[k] + h, *point[k + 1 :]) - value) / h for k, h in enumerate(steps)
        ]


def integrated(log_density, start, direction, width, scores):
    """A log-concave tail from `start`, and its means of the scores, which are its derivatives."""
    top = log_density(start)
    breaks = [mp.mpf(0), width]
    while log_density(start + direction * breaks[-1]) > top - 70:
        breaks.append(2 * breaks[-1])

    def mean(score):
        def integrand(t):
            return score(start + direction * t) * mp.exp(log_density(start + direction * t) - top)

        return mp.exp(top) * mp.quad(integrand, breaks, method="gauss-legendre", maxdegree=4)

    return [mean(score) for score in (lambda t: 1, *scores)]


def both_tails(tail, is_upper):
    other = [1 - tail[0], *(-slope for slope in tail[1:])]
    return (other, tail) if is_upper else (tail, other)


def gamma_tails(a, x):
    if a <= LARGE:
        lower = with_slopes(lambda a, x: mp.gammainc(a, 0, x, regularized=True), (a, x), 1)
        return lower, with_slopes(lambda a, x: mp.gammainc(a, x, mp.inf, regularized=True), (a, x), 1)
    a, x = mp.mpf(a), mp.mpf(x)
    scale, centre = mp.loggamma(a), mp.digamma(a)
    width = 1 / (mp.sqrt(a) + abs(a - x))
    tail = integrated(lambda t: a * t - mp.exp(t) - scale, mp.log(x), 1 if x > a else -1, width, [lambda t: t - centre])
    return both_tails(tail, x > a)


def beta_tail(a, b, x):
    is_upper = x > a / (a + b)
    if max(a, b) <= LARGE:
        return with_slopes(lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True), (a, b, x), 2)
    a, b, x = mp.mpf(a), mp.mpf(b), mp.mpf(x)
    scale, by_a, by_b = mp.log(mp.beta(a, b)), mp.digamma(a + b) - mp.digamma(a), mp.digamma(a + b) - mp.digamma(b)

    def log_x(t):
        return -mp.log1p(mp.exp(-t))

    width = 1 / (1 + mp.sqrt(min(a, b)) + abs(a - (a + b) * x))
    scores = [lambda t: log_x(t) + by_a, lambda t: log_x(-t) + by_b]
    tail = integrated(
        lambda t: a * log_x(t) + b * log_x(-t) - scale, mp.log(x / (1 - x)), 1 if is_upper else -1, width, scores
    )
    return both_tails(tail, is_upper)[0]


def owens_t(h, a):
    h, end = mp.mpf(h), min(mp.mpf(a), 14 / mp.mpf(h) if h else mp.inf)
    breaks = [0, *(t for t in (mp.mpf(4) ** k for k in range(-4, 16)) if t < end), end]
    return mp.exp(-h * h / 2) * mp.quad(lambda t: mp.exp(-((h * t) ** 2) / 2) / (1 + t * t), breaks) / (2 * mp.pi)


def bessel(function, sign, v, x):
    with mp.workdps(60):
        v, x, h = mp.mpf(v), mp.mpf(x), mp.mpf(10) ** -25
        value, moved, raised = (function(order, x) * mp.exp(sign * x) for order in (v, v + h, v + 1))
        return value, (moved - value) / h, (v / x + sign) * value - sign * raised


def main():
    for a in [1e-200, 1e-8, 0.3, 1, 2, 7.5, 99.9, 100, 2500, 1e8, 1e15]:
        spread = [a + z * max(a, 1) ** 0.5 for z in (-30, -6, -0.7, 0, 0.99, 1.01, 5, 30)]
        for x in [x for x in spread if x > 1e-3] + ([1e-250, 1e-5, 0.4, 650] if a <= LARGE else []):
            lower, upper = gamma_tails(a, x)
            write("gammainc", a, x, *lower)
            write("gammaincc", a, x, *upper)
    shapes = [(1e-100, 3), (3, 1e-12), (1e-5, 1e-7), (0.5, 0.5), (1, 1), (2, 3), (0.2, 40), (40, 0.2), (99, 300)]
    for a, b in [*shapes, (100, 100), (0.5, 1e9), (1e9, 0.5), (30, 1e12), (1e7, 12), (150, 1e6), (3e11, 1e12)]:
        quantiles = [sp.betaincinv(a, b, p) for p in (1e-100, 1e-7, 0.2, 0.55, 0.99)]
        for x in [x for x in quantiles if 1e-300 < x < 1] + ([1e-200, 0.3, 1 - 1e-9] if max(a, b) <= LARGE else []):
            write("betainc", a, b, x, *beta_tail(a, b, x))
    for h, a in itertools.product([0, 0.1, 1.5, 6, 36], [1e-200, 0.2, 0.999, 1.001, 30, 1e8]):
        write("owens_t", h, a, owens_t(h, a))
    for v, x in itertools.product([0, 0.4, 1, 6.5, 28, 41, 600, -2.3], [1e-100, 0.01, 1.7, 28, 39.9, 41, 900, 1e12]):
        write("ive", v, x, *bessel(mp.besseli, -1, v, x))
        write("kve", v, x, *bessel(mp.besselk, 1, v, x))


if __name__ == "__main__":
    main()
