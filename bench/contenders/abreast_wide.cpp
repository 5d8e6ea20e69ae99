// Loops over wide states: recurrent layers, and a solver and a stencil on a grid.
#include "abreast_programs.h"

namespace bench {
namespace {

namespace ab = abreast;
using ab::Expr;
using ab::Slice;
using Exprs = std::vector<Expr>;

Expr gate(const Expr& gates, int number, const Expr& width) { return ab::slice(gates, 1, number * width, width); }

Program lstm_layer(const Job& job) {
  const Expr W = input(job, 0, "W"), U = input(job, 1, "U"), xs = input(job, 2, "xs"), n = U.shape(0);
  const auto step = [&](Expr x, Expr h, Expr c) {
    const Expr z = ab::dot(x, W) + ab::dot(h, U);
    c = ab::sigmoid(gate(z, 1, n)) * c + ab::sigmoid(gate(z, 0, n)) * ab::tanh(gate(z, 2, n));
    return Exprs{ab::sigmoid(gate(z, 3, n)) * ab::tanh(c), c};
  };
  const Expr zero = ab::zeros({xs.shape(1), n}, U.dtype());
  return {{W, U, xs}, {ab::scan(step, {.sequences = {xs}, .outputs_info = {zero, zero}})[0]}};
}

Program gru_layer(const Job& job) {
  const Expr W = input(job, 0, "W"), U = input(job, 1, "U"), xs = input(job, 2, "xs"), n = U.shape(0);
  const auto step = [&](Expr x, Expr h) {
    const Expr a = ab::dot(x, W), b = ab::dot(h, U);
    const Expr reset = ab::sigmoid(gate(a, 0, n) + gate(b, 0, n)), keep = ab::sigmoid(gate(a, 1, n) + gate(b, 1, n));
    const Expr candidate = ab::tanh(gate(a, 2, n) + reset * gate(b, 2, n));
    return candidate + keep * (h - candidate);
  };
  return {{W, U, xs}, {ab::scan(step, {.sequences = {xs}, .outputs_info = {ab::zeros({xs.shape(1), n}, U.dtype())}})}};
}

template <Program (*Layer)(const Job&)>
Program with_gradient(const Job& job) {
  const auto [inputs, outputs] = Layer(job);
  return {inputs, ab::grad(ab::sum(outputs[0] * outputs[0]) / 2, {inputs[0], inputs[1]})};
}

Expr inside(const Expr& u) { return ab::subtensor(u, {Slice(1, -1), Slice(1, -1)}); }

Expr neighbours(const Expr& u) {
  return ab::subtensor(u, {Slice(0, -2), Slice(1, -1)}) + ab::subtensor(u, {Slice(2), Slice(1, -1)}) +
         ab::subtensor(u, {Slice(1, -1), Slice(0, -2)}) + ab::subtensor(u, {Slice(1, -1), Slice(2)});
}

Program conjugate_gradients(const Job& job) {
  const Expr b = input(job, 0, "b"), first = ab::sum(b * b);
  const auto step = [&](Expr u, Expr r, Expr p, Expr residual) {
    const Expr q = 4.01 * p - neighbours(ab::pad(p, {{1, 1}, {1, 1}}));
    const Expr rate = residual / ab::sum(p * q);
    r -= rate * q;
    const Expr left = ab::sum(r * r);
    return ab::until(left < 1e-16 * first, Exprs{u + rate * p, r, r + left / residual * p, left});
  };
  return {{b}, {ab::reduce(step, {.outputs_info = {ab::zeros_like(b), b, b, first}, .n_steps = 2000})[0]}};
}

Program heat(const Job& job) {
  const Expr initial = input(job, 0, "initial");
  const auto step = [](Expr u) { return ab::inc_subtensor(inside(u), 0.2 * (neighbours(u) - 4 * inside(u))); };
  return {{initial}, {ab::reduce(step, {.outputs_info = {initial}, .n_steps = job.options.at("steps")})}};
}

}  // namespace

Programs wide_programs() {
  return {
      {"conjugate_gradients", conjugate_gradients},
      {"gru_layer", gru_layer},
      {"gru_layer_grad", with_gradient<gru_layer>},
      {"heat", heat},
      {"lstm_layer", lstm_layer},
      {"lstm_layer_grad", with_gradient<lstm_layer>},
  };
}

}  // namespace bench
