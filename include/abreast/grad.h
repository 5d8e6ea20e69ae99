// Derivatives. Each is an ordinary expression, so it can be compiled, used in a scan or differentiated again.
//
// `wrt` is any float expression that the output was built from: an input, a shared variable or an intermediate value.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <vector>

#include "abreast/device.h"
#include "abreast/expr.h"
#include "abreast/tensor.h"

namespace abreast {

struct GradOptions {
  /// A variable that the output does not depend on, or only through an op such as argmax, gets zeros and not an error.
  bool zero_if_disconnected = false;
};

/// The gradient of a scalar, in the type and shape of each variable.
Expr grad(const Expr& cost, const Expr& wrt, const GradOptions& options = {});
std::vector<Expr> grad(const Expr& cost, const std::vector<Expr>& wrt, const GradOptions& options = {});
std::vector<Expr> grad(const Expr& cost, std::initializer_list<Expr> wrt, const GradOptions& options = {});

/// Theano's Lop: the gradient of the sum of output * cotangent, with the cotangents held fixed.
Expr vjp(const Expr& output, const Expr& wrt, const Expr& cotangent, const GradOptions& options = {});
std::vector<Expr> vjp(const Expr& output, const std::vector<Expr>& wrt, const Expr& cotangent,
                      const GradOptions& options = {});
std::vector<Expr> vjp(const std::vector<Expr>& outputs, const std::vector<Expr>& wrt,
                      const std::vector<Expr>& cotangents, const GradOptions& options = {});

/// Theano's Rop: how each output changes as the variables move along their tangents.
Expr jvp(const Expr& output, const Expr& wrt, const Expr& tangent, const GradOptions& options = {});
Expr jvp(const Expr& output, const std::vector<Expr>& wrt, const std::vector<Expr>& tangents,
         const GradOptions& options = {});
std::vector<Expr> jvp(const std::vector<Expr>& outputs, const std::vector<Expr>& wrt, const std::vector<Expr>& tangents,
                      const GradOptions& options = {});

/// The axes of the output, then those of the variable. The rows, or the columns if fewer, run side by side.
Expr jacobian(const Expr& output, const Expr& wrt, const GradOptions& options = {});
std::vector<Expr> jacobian(const Expr& output, const std::vector<Expr>& wrt, const GradOptions& options = {});
std::vector<Expr> jacobian(const Expr& output, std::initializer_list<Expr> wrt, const GradOptions& options = {});

/// The Jacobian of a scalar's gradient: the variable's axes twice.
Expr hessian(const Expr& cost, const Expr& wrt, const GradOptions& options = {});

/// x, as a constant to every derivative.
Expr stop_gradient(const Expr& x);

struct VerifyGradOptions {
  /// The finite difference, relative to max(1, |x|). By default 1e-6, or 3e-3 where anything is f32.
  std::optional<double> step = std::nullopt;
  /// The error allowed, relative to max(1, |derivative|). By default 1e-6, or 1e-2 where anything is f32.
  std::optional<double> tolerance = std::nullopt;
  Device device = {};
};

/// Checks `grad` of a weighted sum of f's elements against central differences, for each element of each float tensor
/// in `point`. f is given one input for each tensor. Throws AssertionError, naming the first element that disagrees.
void verify_grad(const std::function<Expr(const std::vector<Expr>&)>& f, const std::vector<Tensor>& point,
                 const VerifyGradOptions& options = {});

}  // namespace abreast
