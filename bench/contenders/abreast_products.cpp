// Maps whose steps share a matrix, each written for one step.
#include "abreast_programs.h"

namespace bench {
namespace {

namespace ab = abreast;
using ab::Expr;
using Exprs = std::vector<Expr>;

Program rows_times_matrix(const Job& job) {
  const Expr rows = input(job, 0, "rows"), M = input(job, 1, "M");
  return {{rows, M}, {ab::scan([&](Expr row) { return ab::tanh(ab::dot(row, M)); }, {.sequences = {rows}})}};
}

Program leapfrog(const Job& job) {
  const Expr X = input(job, 0, "X"), y = input(job, 1, "y");
  const Expr positions = input(job, 2, "positions"), momenta = input(job, 3, "momenta");
  const auto step = [&](Expr q, Expr p) {
    q += 0.01 * p;
    const Expr energy = ab::sum(ab::softplus(ab::dot(X, q)) - y * ab::dot(X, q)) + ab::sum(q * q) / 2;
    return Exprs{q, p - 0.01 * ab::grad(energy, q)};
  };
  const auto chain = [&](Expr q, Expr p) {
    return ab::scan(step, {.outputs_info = {q, p}, .n_steps = job.options.at("steps")})[0][-1];
  };
  return {{X, y, positions, momenta}, {ab::scan(chain, {.sequences = {positions, momenta}})}};
}

Program mapped_gru(const Job& job) {
  const Expr W = input(job, 0, "W"), U = input(job, 1, "U"), series = input(job, 2, "series");
  const Expr width = U.shape(0);
  const auto gate = [&](const Expr& gates, int number) { return ab::slice(gates, 0, number * width, width); };
  const auto step = [&](Expr x, Expr h) {
    const Expr given = ab::dot(x, W), held = ab::dot(h, U), keep = ab::sigmoid(gate(given, 0) + gate(held, 0));
    const Expr reset = ab::sigmoid(gate(given, 1) + gate(held, 1));
    return keep * h + (1 - keep) * ab::tanh(gate(given, 2) + reset * gate(held, 2));
  };
  const auto last_state = [&](Expr xs) {
    return ab::scan(step, {.sequences = {xs}, .outputs_info = {ab::zeros(width, U.dtype())}})[-1];
  };
  return {{W, U, series}, {ab::scan(last_state, {.sequences = {series}})}};
}

}  // namespace

Programs product_programs() {
  return {{"leapfrog", leapfrog}, {"mapped_gru", mapped_gru}, {"rows_times_matrix", rows_times_matrix}};
}

}  // namespace bench
