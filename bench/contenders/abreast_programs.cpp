// The workloads in Abreast. Each loop is the plain one, with no hint, batching or closed form.
#include "abreast_programs.h"

namespace bench {
namespace {

namespace ab = abreast;
using ab::Expr;
using Exprs = std::vector<Expr>;

Program gram_inverse(const Job& job) {
  const Expr X = input(job, 0, "X"), starts = input(job, 1, "starts");
  const std::int64_t window = job.options.at("window");
  const auto columns_from = [&](const Expr& i) {
    if (job.options.contains("transposed")) return ab::transpose(ab::slice(X, 0, i, window));
    if (job.options.contains("take")) return ab::take(X, ab::stack({i, i + 1, i + 2}), 1);
    return ab::slice(X, 1, i, window);
  };
  const auto step = [&](Expr i) {
    const Expr Y = columns_from(i);
    return ab::sum(ab::matrix_inverse(ab::dot(ab::transpose(Y), Y)));
  };
  return {{X, starts}, {ab::scan(step, {.sequences = {starts}})}};
}

Program gram_inverse_grad(const Job& job) {
  const auto [inputs, sums] = gram_inverse(job);
  return {inputs, {ab::grad(ab::sum(sums[0]), inputs[0])}};
}

Program chain(const Job& job) {
  const Expr x = input(job, 0, "x");
  return {{x}, {ab::sin(x) * ab::exp(-x * x) + ab::tanh(0.5 * x)}};
}

Program mean_std(const Job& job) {
  const Expr x = input(job, 0, "x");
  return {{x}, {ab::mean(x), ab::std(x)}};
}

Program row_softmax(const Job& job) {
  const Expr X = input(job, 0, "X");
  return {{X}, {ab::softmax(X, 1)}};
}

Program column_sum(const Job& job) {
  const Expr X = input(job, 0, "X");
  return {{X}, {ab::sum(X, 0)}};
}

Program increment(const Job& job) {
  const Expr x = input(job, 0, "x");
  return {{x}, {x + 1}};
}

Program iterated_sin(const Job& job) {
  const Expr x = input(job, 0, "x");
  const auto step = [](Expr value) { return ab::sin(value); };
  return {{x}, {ab::scan(step, {.outputs_info = {x}, .n_steps = job.options.at("steps")})[-1]}};
}

Program recurrence(const Job& job) {
  const Expr a = input(job, 0, "a"), b = input(job, 1, "b");
  const auto step = [](Expr a_t, Expr b_t, Expr h) { return a_t * h + b_t; };
  return {{a, b}, {ab::scan(step, {.sequences = {a, b}, .outputs_info = {0.0}})}};
}

/// The transition matrices and the observations. The model's own sizes are fixed, as its constants' are.
Exprs kalman_inputs(const Job& job) {
  const ab::DType dtype = dtype_of(job.arguments.at(0));
  const std::int64_t states = job.arguments.at(0).shape.back(), observed = job.arguments.at(1).shape.back();
  return {ab::tensor("transitions", dtype, {ab::symbolic, states, states}),
          ab::tensor("observations", dtype, {ab::symbolic, ab::symbolic, observed})};
}

Expr kalman_likelihood(const Expr& F, const Expr& ys) {
  const ab::DType dtype = F.dtype();
  const Expr states = F.shape(0), observed = ys.shape(1);
  const Expr H = ab::eye(observed, states, 0, dtype) + 0.1;
  const Expr Q = 0.1 * ab::eye(states, dtype), R = ab::eye(observed, dtype);
  const auto step = [&](Expr y, Expr m, Expr P, Expr likelihood) {
    m = ab::dot(F, m);
    P = ab::dot(ab::dot(F, P), ab::transpose(F)) + Q;
    const Expr C = ab::dot(P, ab::transpose(H)), S = ab::dot(H, C) + R, v = y - ab::dot(H, m);
    const Expr precision = ab::matrix_inverse(S), K = ab::dot(C, precision);
    return Exprs{m + ab::dot(K, v), P - ab::dot(K, ab::transpose(C)),
                 likelihood - 0.5 * (ab::dot(v, ab::dot(precision, v)) + ab::log(ab::det(S)))};
  };
  const Expr m0 = ab::zeros(states, dtype), P0 = ab::eye(states, dtype);
  return ab::scan(step, {.sequences = {ys}, .outputs_info = {m0, P0, 0.0}})[2][-1];
}

Program kalman(const Job& job) {
  const Exprs inputs = kalman_inputs(job);
  return {inputs, {ab::scan(kalman_likelihood, {.sequences = {inputs[0], inputs[1]}})}};
}

Program kalman_grad(const Job& job) {
  const Exprs inputs = kalman_inputs(job);
  const auto step = [](Expr F, Expr ys) {
    const Expr likelihood = kalman_likelihood(F, ys);
    return Exprs{likelihood, ab::grad(likelihood, F)};
  };
  return {inputs, ab::scan(step, {.sequences = {inputs[0], inputs[1]}})};
}

Program monte_carlo(const Job& job) {
  const Expr seed = input(job, 0, "seed");
  const ab::RandomStream random(seed);
  const auto step = [&](Expr price) { return price * ab::exp(0.0015 + 0.0447 * random.normal(0, 1, {}, ab::f32)); };
  const auto payoff = [&] {
    const Expr prices =
        ab::scan(step, {.outputs_info = {ab::constant(100, ab::f32)}, .n_steps = job.options.at("steps")});
    return ab::maximum(prices[-1] - 100, 0);
  };
  return {{seed}, {ab::mean(ab::scan(payoff, {.n_steps = job.options.at("paths")}))}};
}

Program rnn(const Job& job) {
  const Expr W = input(job, 0, "W"), U = input(job, 1, "U"), xs = input(job, 2, "xs");
  const auto step = [&](Expr x, Expr h) { return ab::tanh(ab::dot(x, U) + ab::dot(h, W)); };
  const Expr h0 = ab::zeros({xs.shape(1), W.shape(1)}, W.dtype());
  return {{W, U, xs}, {ab::scan(step, {.sequences = {xs}, .outputs_info = {h0}})}};
}

Program rolling_ols(const Job& job) {
  const Expr X = input(job, 0, "X"), y = input(job, 1, "y");
  const std::int64_t window = job.options.at("window");
  const auto step = [&](Expr i) {
    const Expr A = ab::slice(X, 0, i, window), b = ab::slice(y, 0, i, window);
    return ab::solve(ab::dot(ab::transpose(A), A), ab::dot(ab::transpose(A), b));
  };
  return {{X, y}, {ab::scan(step, {.sequences = {ab::arange(y.shape(0) - window + 1)}})}};
}

Program inverse(const Job& job) {
  const Expr matrices = input(job, 0, "matrices");
  return {{matrices}, {ab::scan([](Expr A) { return ab::matrix_inverse(A); }, {.sequences = {matrices}})}};
}

Program solve(const Job& job) {
  const Expr matrices = input(job, 0, "matrices"), vectors = input(job, 1, "vectors");
  const auto step = [](Expr A, Expr b) { return ab::solve(A, b); };
  return {{matrices, vectors}, {ab::scan(step, {.sequences = {matrices, vectors}})}};
}

Program cholesky(const Job& job) {
  const Expr matrices = input(job, 0, "matrices");
  return {{matrices}, {ab::scan([](Expr A) { return ab::cholesky(A); }, {.sequences = {matrices}})}};
}

Program svd(const Job& job) {
  const Expr matrices = input(job, 0, "matrices");
  const auto step = [](Expr A) {
    const auto [u, s, vh] = ab::svd(A, /*full_matrices=*/false);
    return Exprs{s, ab::matmul(u, vh)};
  };
  return {{matrices}, ab::scan(step, {.sequences = {matrices}})};
}

Program expm(const Job& job) {
  const Expr matrices = input(job, 0, "matrices");
  return {{matrices}, {ab::scan([](Expr A) { return ab::expm(A); }, {.sequences = {matrices}})}};
}

Program product(const Job& job) {
  const Expr A = input(job, 0, "A"), B = input(job, 1, "B");
  return {{A, B}, {ab::dot(A, B)}};
}

Exprs garch_likelihood_and_gradient(const Expr& p, const Expr& returns) {
  const auto step = [&](Expr x, Expr variance, Expr total) {
    return Exprs{p[0] + p[1] * x * x + p[2] * variance, total - 0.5 * (ab::log(variance) + x * x / variance)};
  };
  const Expr likelihood = ab::scan(step, {.sequences = {returns}, .outputs_info = {1.0, 0.0}})[1][-1];
  return {likelihood, ab::grad(likelihood, p)};
}

Program garch_grad(const Job& job) {
  const Expr parameters = input(job, 0, "parameters"), returns = input(job, 1, "returns");
  return {{parameters, returns}, ab::scan(garch_likelihood_and_gradient, {.sequences = {parameters, returns}})};
}

Program garch_grad_single(const Job& job) {
  const Expr parameters = input(job, 0, "parameters"), returns = input(job, 1, "returns");
  return {{parameters, returns}, garch_likelihood_and_gradient(parameters, returns)};
}

Program spectrogram(const Job& job) {
  const Expr signal = input(job, 0, "signal"), window = input(job, 1, "window");
  const Expr width = window.size();
  const auto power = [&](Expr start) {
    return ab::square(ab::abs(ab::rfft(ab::slice(signal, 0, start, width) * window)));
  };
  const Expr starts = ab::arange(0, signal.size() - width + 1, job.options.at("hop"));
  return {{signal, window}, {ab::scan(power, {.sequences = {starts}})}};
}

Program circular_convolution(const Job& job) {
  const Expr a = input(job, 0, "a"), b = input(job, 1, "b");
  return {{a, b}, {ab::irfft(ab::rfft(a) * ab::rfft(b), a.size())}};
}

}  // namespace

ab::DType dtype_of(const Argument& argument) {
  return argument.dtype == "f32" ? ab::f32 : argument.dtype == "f64" ? ab::f64 : ab::i64;
}

Expr input(const Job& job, std::size_t position, const std::string& name) {
  const Argument& argument = job.arguments.at(position);
  return ab::tensor(name, dtype_of(argument), std::vector<ab::Dim>(argument.shape.size()));
}

Programs core_programs() {
  return {
      {"chain", chain},
      {"cholesky", cholesky},
      {"circular_convolution", circular_convolution},
      {"column_sum", column_sum},
      {"expm", expm},
      {"garch_grad", garch_grad},
      {"garch_grad_single", garch_grad_single},
      {"gram_inverse", gram_inverse},
      {"gram_inverse_grad", gram_inverse_grad},
      {"increment", increment},
      {"inverse", inverse},
      {"iterated_sin", iterated_sin},
      {"kalman", kalman},
      {"kalman_grad", kalman_grad},
      {"mean_std", mean_std},
      {"monte_carlo", monte_carlo},
      {"product", product},
      {"recurrence", recurrence},
      {"rnn", rnn},
      {"rolling_ols", rolling_ols},
      {"row_softmax", row_softmax},
      {"solve", solve},
      {"spectrogram", spectrogram},
      {"svd", svd},
  };
}

}  // namespace bench
