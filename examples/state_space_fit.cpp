// Fits a state space model to one series of a million observations, by maximum likelihood. The Kalman filter is written
// as the plain loop. It forgets where it started, so Abreast runs chunks of it, and of its gradient, side by side.
#include <abreast/abreast.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <iostream>
#include <random>
#include <vector>

namespace ab = abreast;

namespace {

constexpr std::size_t observations = 1'000'000;

/// A hidden level returns to zero at the rate of its persistence, and is seen with noise.
struct Model {
  double persistence, level_noise, observation_noise;
};

std::vector<double> simulate(const Model& model) {
  std::mt19937 engine(1);
  std::normal_distribution<double> noise;
  std::vector<double> seen(observations);
  for (double level = 0; double& value : seen) {
    level = model.persistence * level + model.level_noise * noise(engine);
    value = level + model.observation_noise * noise(engine);
  }
  return seen;
}

/// The model's three numbers, from three that may have any value.
ab::Expr constrained(const ab::Expr& free) {
  return ab::stack({ab::tanh(free[0]), ab::exp(free[1]), ab::exp(free[2])});
}

/// The mean negative log-likelihood, but for a constant.
ab::Expr misfit(const ab::Expr& model, const ab::Expr& series) {
  const auto step = [&](const ab::Expr& seen, const ab::Expr& mean, const ab::Expr& variance, const ab::Expr& total) {
    const ab::Expr surprise = seen - mean;
    const ab::Expr spread = variance + ab::square(model[2]);
    const ab::Expr gain = variance / spread;
    return std::vector{model[0] * (mean + gain * surprise),
                       ab::square(model[0]) * (1 - gain) * variance + ab::square(model[1]),
                       total + (ab::log(spread) + ab::square(surprise) / spread) / 2};
  };
  return ab::foldl(step, {.sequences = {series}, .outputs_info = {0.0, 1.0, 0.0}, .name = "filter"})[2] /
         series.shape(0);
}

}  // namespace

int main() try {
  const Model truth = {.persistence = 0.9, .level_noise = 0.5, .observation_noise = 1};
  const ab::Tensor data = ab::Tensor::from(simulate(truth));

  // The method of Broyden, Fletcher, Goldfarb and Shanno learns the inverse of the Hessian from the gradients.
  const ab::Shared free = ab::shared(ab::Tensor::from({0.5, 0.0, 0.0}), "free", {3});
  const ab::Shared last_move = ab::shared(ab::Tensor::from({0.0, 0.0, 0.0}), "last move", {3});
  const ab::Shared last_slope = ab::shared(ab::Tensor::from({0.0, 0.0, 0.0}), "last slope", {3});
  const ab::Shared inverse =
      ab::shared(ab::Tensor::from({1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0}, {3, 3}), "inverse", {3, 3});
  const ab::Expr series = ab::vector("series");
  const ab::Expr slope = ab::grad(misfit(constrained(free), series), free);
  const ab::Expr curvature = ab::dot(slope - last_slope, last_move);
  const ab::Expr turn = ab::eye(3) - ab::outer(last_move, slope - last_slope) / curvature;
  const ab::Expr learnt = ab::where(
      curvature > 0, ab::dot(ab::dot(turn, inverse), ab::transpose(turn)) + ab::outer(last_move, last_move) / curvature,
      inverse);
  const ab::Expr wanted = -ab::dot(learnt, slope);
  const ab::Expr move = wanted / ab::maximum(1, 2 * ab::norm(wanted));
  const ab::Function improve =
      ab::function({series}, {ab::norm(slope), constrained(free)},
                   {.updates = {{free, free + move}, {last_move, move}, {last_slope, slope}, {inverse, learnt}}});

  std::vector<double> fitted;
  bool converged = false;
  while (!converged && improve.stats().calls < 100) {
    const std::vector<ab::Tensor> out = improve(data);
    converged = out[0].item<double>() < 1e-7;
    fitted = out[1].to_vector<double>();
  }

  const std::array names = {"persistence", "level noise", "observation noise"};
  const std::array expected = {truth.persistence, truth.level_noise, truth.observation_noise};
  bool recovered = converged;
  for (std::size_t k = 0; k < names.size(); ++k) {
    std::cout << names.at(k) << ": fitted " << fitted[k] << ", true " << expected.at(k) << '\n';
    recovered = recovered && std::abs(fitted[k] - expected.at(k)) < 0.01;  // over five standard errors of each
  }
  std::cout << improve.stats().calls << " gradients, " << improve.stats().repeated_chunks << " chunks run again\n";
  return recovered ? 0 : 1;
} catch (const ab::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
