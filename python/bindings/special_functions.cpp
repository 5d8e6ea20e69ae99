// The functions of abreast/special.h.
#include "arguments.h"

namespace abreast::python {

void bind_special_functions(nb::module_& m) {
  m.def("erfcinv", erfcinv, "x"_a, "The inverse of erfc.");
  m.def("ndtr", ndtr, "x"_a, "The standard normal distribution function.");
  m.def("log_ndtr", log_ndtr, "x"_a, "log(ndtr(x)), accurate in both tails.");
  m.def("ndtri", ndtri, "p"_a, "The inverse of ndtr.");
  m.def("owens_t", owens_t, "h"_a, "a"_a,
        "The chance that X > h and 0 < Y < a X, for independent standard normal X and Y.");
  m.def("gammainc", gammainc, "a"_a, "x"_a, "The regularised lower incomplete gamma function.");
  m.def("gammaincc", gammaincc, "a"_a, "x"_a, "1 - gammainc(a, x), accurate where it is small.");
  m.def("gammaincinv", gammaincinv, "a"_a, "p"_a, "The x at which gammainc(a, x) is p.");
  m.def("gammainccinv", gammainccinv, "a"_a, "p"_a, "The x at which gammaincc(a, x) is p.");
  m.def("betainc", betainc, "a"_a, "b"_a, "x"_a, "The regularised incomplete beta function.");
  m.def("betaincinv", betaincinv, "a"_a, "b"_a, "p"_a, "The x at which betainc(a, b, x) is p.");
  m.def("j0", abreast::j0, "x"_a, "The Bessel function of the first kind and order 0.");
  m.def("j1", abreast::j1, "x"_a, "The Bessel function of the first kind and order 1.");
  m.def("i0e", i0e, "x"_a, "The modified Bessel function I of order 0, times exp(-|x|).");
  m.def("i1e", i1e, "x"_a, "The modified Bessel function I of order 1, times exp(-|x|).");
  m.def("ive", ive, "v"_a, "x"_a, "The modified Bessel function I of order v, times exp(-|x|).");
  m.def("kve", kve, "v"_a, "x"_a, "The modified Bessel function K of order v, times exp(x).");
}

}  // namespace abreast::python
