// Random numbers.
#include "arguments.h"

namespace abreast::python {

void bind_random(nb::module_& m) {
  nb::class_<RandomStream> stream(
      m, "RandomStream",
      "Counter-based random numbers. A draw inside a scan differs at each step and creates no dependence.\n\n"
      "Parameters broadcast to `shape`, which by default is their own.");
  stream.def(nb::init<const Expr&, const Expr&, bool>(), "seed"_a, "counter"_a = 0, "by_step"_a = true,
             "For fresh numbers at each call, let `counter` be an input, or a shared variable that is incremented.\n\n"
             "Without `by_step` the scans' indices take no part, so a loop must carry the counter.");
  const auto floats = [&](const char* name, auto draw, const char* doc, const auto&... parameters) {
    stream.def(name, draw, parameters..., "shape"_a = nb::tuple(), "dtype"_a = nb::none(), doc);
  };
  floats("uniform", &RandomStream::uniform, "Evenly between the bounds.", "low"_a = 0, "high"_a = 1);
  floats("normal", &RandomStream::normal, "With this mean and standard deviation.", "loc"_a = 0, "scale"_a = 1);
  floats("exponential", &RandomStream::exponential, "With this mean.", "scale"_a = 1);
  floats("gamma", &RandomStream::gamma, "With shape parameter `alpha`.", "alpha"_a, "scale"_a = 1);
  floats("beta", &RandomStream::beta, "Between 0 and 1, with mean a / (a + b).", "a"_a, "b"_a);
  floats("student_t", &RandomStream::student_t, "With `df` degrees of freedom.", "df"_a, "loc"_a = 0, "scale"_a = 1);
  floats("cauchy", &RandomStream::cauchy, "With this median and half width.", "loc"_a = 0, "scale"_a = 1);
  floats("truncated_normal", &RandomStream::truncated_normal,
         "The normal distribution, given that its value is from low to high.", "low"_a, "high"_a, "loc"_a = 0,
         "scale"_a = 1);
  floats("vonmises", &RandomStream::vonmises, "An angle from -pi to pi, about mu with concentration kappa.", "mu"_a,
         "kappa"_a);

  const auto counts = [&](const char* name, auto draw, const char* doc, const auto&... parameters) {
    stream.def(name, draw, parameters..., "shape"_a = nb::tuple(), doc);
  };
  counts("poisson", &RandomStream::poisson, "A count with this mean.", "lam"_a = 1);
  counts("binomial", &RandomStream::binomial, "The successes in n trials.", "n"_a, "p"_a);
  counts("negative_binomial", &RandomStream::negative_binomial, "The failures before success number n.", "n"_a, "p"_a);
  counts("geometric", &RandomStream::geometric, "The trials up to the first success, so at least 1.", "p"_a);
  counts("hypergeometric", &RandomStream::hypergeometric,
         "The good ones among `nsample` that are taken without replacement.", "ngood"_a, "nbad"_a, "nsample"_a);
  counts("multinomial", &RandomStream::multinomial,
         "How n trials fall on the last axis of `pvals`, in proportion to the weight there.", "n"_a, "pvals"_a);

  stream.def("permutation", &RandomStream::permutation, "x"_a, "axis"_a = 0,
             "x, shuffled along the axis. An integer stands for `arange(x)`.");
  stream.def(
      "choice",
      [](const RandomStream& self, const Expr& a, const Sizes& shape, bool replace, const std::optional<Expr>& p,
         int axis) { return self.choice(a, shape, replace, p.value_or(Expr()), axis); },
      "a"_a, "shape"_a = nb::tuple(), "replace"_a = true, "p"_a = nb::none(), "axis"_a = 0,
      "Picks along the axis of a, evenly or in proportion to the vector p. An integer stands for `arange(a)`.");
  stream
      .def("integers", &RandomStream::integers, "low"_a, "high"_a, "shape"_a = nb::tuple(), "dtype"_a.sig("i64") = i64,
           "From low to high - 1.")
      .def("bernoulli", &RandomStream::bernoulli, "p"_a, "shape"_a = nb::tuple(), "True with probability p.")
      .def("categorical", &RandomStream::categorical, "p"_a, "shape"_a = nb::tuple(),
           "A position along the last axis of p, in proportion to the weight there.");
}

}  // namespace abreast::python
