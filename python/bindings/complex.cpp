// Complex numbers and Fourier transforms.
#include "abreast/complex.h"
#include "arguments.h"

namespace abreast::python {
namespace {

void bind_parts(nb::module_& m) {
  auto expr = nb::borrow<nb::class_<Expr>>(nb::type<Expr>());
  m.def("complex", complex, "real"_a, "imag"_a, "Complex numbers from their parts, which are promoted and broadcast.");
  m.def("real", real, "z"_a, "The real part.");
  m.def("imag", imag, "z"_a, "The imaginary part.");
  m.def("conj", conj, "z"_a, "With the imaginary part negated.");
  m.def("angle", angle, "z"_a, "The angle from the positive real axis, from -pi to pi.");
  expr.def_prop_ro("real", real, "The real part.")
      .def_prop_ro("imag", imag, "The imaginary part.")
      .def("conj", conj, "With the imaginary part negated.")
      .def("conjugate", conj, "With the imaginary part negated.");
}

void bind_transform(nb::module_& m, const char* name, Expr (*transform)(const Expr&, const Expr&, int, FftNorm),
                    const char* doc) {
  m.def(
      name,
      [=](const Expr& x, const std::optional<Expr>& n, int axis, const std::optional<std::string>& norm) {
        const int choice =
            to_choice("fft: norm", nb::cast(norm.value_or("backward")), {"backward", "ortho", "forward"});
        return transform(x, n.value_or(Expr()), axis, static_cast<FftNorm>(choice));
      },
      "x"_a, "n"_a = nb::none(), "axis"_a = -1, "norm"_a = nb::none(), doc);
}

}  // namespace

void bind_complex(nb::module_& m) {
  bind_parts(m);
  bind_transform(m, "_fft", fft, "See abreast/_fourier.py.");
  bind_transform(m, "ifft", ifft, "The inverse of `fft`.");
  bind_transform(m, "rfft", rfft, "Of real numbers: the first n // 2 + 1 entries of `fft`.");
  bind_transform(m, "irfft", irfft, "The inverse of `rfft`. `n` is the length of the result, by default even.");
}

}  // namespace abreast::python
