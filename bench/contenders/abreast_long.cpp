// The `long` group in Abreast: one series of very many steps, as the plain loop.
#include "abreast_programs.h"

namespace bench {
namespace {

namespace ab = abreast;
using ab::Expr;
using Exprs = std::vector<Expr>;

Program long_kalman(const Job& job) {
  const Expr ys = input(job, 0, "ys"), F = input(job, 1, "F"), noises = input(job, 2, "noises");
  const Expr states = F.shape(0), observed = ys.shape(1), H = ab::eye(observed, states, 0, ab::f64) + 0.1;
  const Expr Q = noises[0] * ab::eye(states), R = noises[1] * ab::eye(observed);
  const auto step = [&](Expr y, Expr m, Expr P, Expr likelihood) {
    m = ab::dot(F, m);
    P = ab::dot(ab::dot(F, P), ab::transpose(F)) + Q;
    const Expr C = ab::dot(P, ab::transpose(H)), S = ab::dot(H, C) + R, v = y - ab::dot(H, m);
    const Expr precision = ab::matrix_inverse(S), K = ab::dot(C, precision);
    return Exprs{m + ab::dot(K, v), P - ab::dot(K, ab::transpose(C)),
                 likelihood - 0.5 * (ab::dot(v, ab::dot(precision, v)) + ab::log(ab::det(S)))};
  };
  return {{ys, F, noises},
          {ab::foldl(step, {.sequences = {ys}, .outputs_info = {ab::zeros(states), ab::eye(states), 0.0}})[2]}};
}

Program long_kalman_grad(const Job& job) {
  Program program = long_kalman(job);
  program.outputs.push_back(ab::grad(program.outputs[0], program.inputs[2]));
  return program;
}

Program long_egarch(const Job& job) {
  const Expr returns = input(job, 0, "returns");
  const auto step = [](Expr r, Expr h, Expr likelihood) {
    const Expr z = r * ab::exp(-h / 2);
    return Exprs{0.97 * h + 0.1 * (ab::abs(z) - 0.8) - 0.05 * z, likelihood - (h + z * z) / 2};
  };
  return {{returns}, {ab::foldl(step, {.sequences = {returns}, .outputs_info = {0.0, 0.0}})[1]}};
}

Program long_hmm(const Job& job) {
  const Expr emissions = input(job, 0, "emissions"), A = input(job, 1, "A"), states = A.shape(0);
  const auto step = [&](Expr emission, Expr p, Expr likelihood) {
    const Expr joint = ab::dot(p, A) * emission;
    return Exprs{joint / ab::sum(joint), likelihood + ab::log(ab::sum(joint))};
  };
  return {{emissions, A},
          {ab::foldl(step, {.sequences = {emissions}, .outputs_info = {ab::ones(states) / states, 0.0}})[1]}};
}

Program long_phase(const Job& job) {
  const Expr kicks = input(job, 0, "kicks");
  const auto step = [](Expr kick, Expr phase) { return phase + kick + 0.001 * ab::sin(phase); };
  return {{kicks}, {ab::foldl(step, {.sequences = {kicks}, .outputs_info = {0.0}})}};
}

Program long_ar(const Job& job) {
  const Expr noise = input(job, 0, "noise");
  const auto order = static_cast<int>(job.options.at("order"));
  std::vector<int> taps;
  for (int tap = -1; tap >= -order; --tap) taps.push_back(tap);
  const auto step = [&](const Exprs& at) {
    Expr total = at[0];
    for (int k = 1; k <= order; ++k) total = total + (0.8 / order) * at[k];
    return total;
  };
  return {{noise}, {ab::scan(step, {.sequences = {noise}, .outputs_info = {{ab::zeros(order), taps}}})}};
}

Program long_queue(const Job& job) {
  const Expr arrivals = input(job, 0, "arrivals");
  const auto step = [](Expr arrival, Expr wait) { return ab::maximum(wait + arrival - 0.1, 0); };
  return {{arrivals}, {ab::scan(step, {.sequences = {arrivals}, .outputs_info = {0.0}})}};
}

Program long_forward(const Job& job) {
  const Expr scores = input(job, 0, "scores"), A = input(job, 1, "A"), states = A.shape(0);
  const auto step = [&](Expr score, Expr alpha) {
    return ab::logsumexp(ab::reshape(alpha, {states, 1}) + A, 0) + score;
  };
  return {{scores, A}, {ab::logsumexp(ab::foldl(step, {.sequences = {scores}, .outputs_info = {ab::zeros(states)}}))}};
}

}  // namespace

Programs long_programs() {
  return {
      {"long_ar", long_ar},
      {"long_forward", long_forward},
      {"long_queue", long_queue},
      {"long_egarch", long_egarch},
      {"long_hmm", long_hmm},
      {"long_kalman", long_kalman},
      {"long_kalman_grad", long_kalman_grad},
      {"long_phase", long_phase},
  };
}

}  // namespace bench
