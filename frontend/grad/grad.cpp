// The public derivatives: they check their arguments, apply the stability rewrites and run one of the two modes.
#include "abreast/grad.h"

#include <algorithm>

#include "frontend/complex/parts.h"
#include "frontend/expr_data.h"
#include "frontend/grad/activity.h"
#include "frontend/grad/buffers.h"
#include "frontend/grad/forward.h"
#include "frontend/grad/reverse.h"
#include "frontend/grad/variables.h"
#include "frontend/ops/operand.h"
#include "frontend/ops/size_choice.h"
#include "ir/op_fields.h"
#include "ir/rewrite.h"
#include "passes/pipeline.h"
#include "runtime/stack.h"

namespace abreast {

using namespace autodiff;
using frontend::fail;
using frontend::Operand;

namespace {

std::vector<Operand> floats_of(std::string_view op, const std::vector<Expr>& list, const std::string& role) {
  std::vector<Operand> operands;
  for (const Expr& x : list) {
    const Operand& operand =
        operands.emplace_back(op, x, list.size() == 1 ? "the " + role : role + " " + std::to_string(operands.size()));
    if (!ir::is_float(operand.dtype())) {
      fail<TypeError>(op, "{} is {}, but only floats have derivatives", operand.label, operand.dtype());
    }
  }
  return operands;
}

/// Each seed in the type and shape of its owner.
Values seeds_for(std::string_view op, const std::vector<Operand>& owners, const std::vector<Expr>& seeds,
                 const std::string& role) {
  if (seeds.size() != owners.size())
    fail<Error>(op, "it needs {} {}s, but was given {}", owners.size(), role, seeds.size());
  Values values;
  for (std::size_t k = 0; k < seeds.size(); ++k) {
    const Operand& owner = owners[k];
    const Operand seed(op, seeds[k], "its " + role);
    const frontend::Message mismatch(op, "{} has shape {}, but {} has shape {}", owner.label, owner.shape(), seed.label,
                                     seed.shape());
    if (seed.rank() != owner.rank()) throw ShapeError(mismatch.text());
    Value value = ir::cast(seed.value, owner.dtype());
    for (int axis = 0; axis < owner.rank(); ++axis)
      value = frontend::with_length(value, axis, owner.length(axis), mismatch);
    values.push_back(value);
  }
  return values;
}

/// The name of an op that gives positions, by which the variable reaches the nodes. Empty if there is none.
std::string_view discrete_op_after(const Value& variable, const std::vector<NodePtr>& nodes) {
  std::unordered_set<const Node*> dependent{&variable.node()};
  for (const NodePtr& node : nodes) {
    bool depends = false;
    ir::for_each_mention(*node, [&](const Value& x) { depends = depends || dependent.contains(&x.node()); });
    if (!depends || node->as<op::StopGradient>() != nullptr) continue;
    dependent.insert(node.get());
    const auto* reduce = node->as<op::Reduce>();
    if (reduce != nullptr && reduce->monoid == Monoid::ArgMin) return "argmin";
    if (reduce != nullptr && reduce->monoid == Monoid::ArgMax) return "argmax";
    if (node->as<op::Argsort>() != nullptr) return "argsort";
  }
  return {};
}

/// The rewrites must not see through a variable that is an intermediate value, so a leaf stands in for each.
Values stabilised(const Values& outputs, const Values& variables) {
  ir::Substitution hide;
  ir::Substitution restore;
  for (const Value& variable : variables) {
    if (ir::is_leaf(variable.node()) || hide.contains(variable)) continue;
    restore[hide[variable] = placeholder(variable.type())] = variable;
  }
  const Values hidden = ir::substitute(outputs, hide);
  const Values stable = with_plain_writes(passes::stabilise(hidden));
  return stable == hidden ? outputs : ir::substitute(stable, restore);
}

/// 1 at one position, in row-major order, and 0 elsewhere.
Value one_hot(const Type& type, const Size& position) {
  const Value is_here = ir::equal(ir::iota(ir::product(type.shape)), ir::from_size(position));
  return ir::reshape(ir::cast(is_here, type.dtype), type.shape);
}

/// The derivatives of y by x, with the axes of y and then those of x.
Value as_block(const Value& derivatives, const Value& y, const Value& x) {
  Shape shape = y.shape();
  shape.insert(shape.end(), x.shape().begin(), x.shape().end());
  return ir::reshape(derivatives, shape);
}

/// Outputs and variables that have been checked.
class Derivative {
 public:
  Derivative(std::string_view op, const std::vector<Expr>& outputs, const std::string& role,
             const std::vector<Expr>& wrt, const GradOptions& options)
      : op_(op), outputs_(floats_of(op, outputs, role)), variables_(floats_of(op, wrt, "variable")) {
    if (role == "cost" && outputs_[0].rank() != 0) {
      fail<ShapeError>(op, "{} has shape {}, but a cost is a scalar; sum it, or use jacobian", outputs_[0].label,
                       outputs_[0].shape());
    }
    const Values values = values_of(outputs_);
    const std::vector<NodePtr> nodes = ir::reachable(values);
    std::unordered_set<Value> used(values.begin(), values.end());
    for (const NodePtr& node : nodes) ir::for_each_mention(*node, [&](const Value& x) { used.insert(x); });
    for (const Operand& variable : variables_) {
      const bool is_part = detail::ExprAccess::data(wrt[wholes_.size()]).selection != nullptr;
      wholes_.push_back(is_part ? used_whole(variable.value, used) : variable.value);
    }
    check_connections(nodes, used, options);
    stable_ = stabilised(values, wholes_);
  }

  Values gradient() const { return pull({ir::like(stable_[0], 1)}); }
  Values vjp(const std::vector<Expr>& cotangents) const {
    return pull(seeds_for(op_, outputs_, cotangents, "cotangent"));
  }
  Values jvp(const std::vector<Expr>& tangents) const {
    Values seeds = seeds_for(op_, variables_, tangents, "tangent");
    for (std::size_t k = 0; k < seeds.size(); ++k)
      seeds[k] = spread_to_whole(variables_[k].value, wholes_[k], seeds[k]);
    return run(forward_mode, wholes_, seeds);
  }

  Values jacobian() const {
    const Value& y = stable_[0];
    if (y.rank() == 0 || variables_.empty()) return gradient();
    Size inputs = 0;
    for (const Operand& variable : variables_) inputs = inputs + ir::product(variable.shape());
    return frontend::choose_by_size(
        inputs, ir::product(y.shape()), [&] { return jacobian_by_columns(); }, [&] { return jacobian_by_rows(); });
  }

 private:
  Values jacobian_by_rows() const {
    const Value& y = stable_[0];
    const auto row = [&](const Size& i) { return pull({one_hot(y.type(), i)}); };
    Values blocks = ir::map(ir::product(y.shape()), row, std::string(op_));
    for (std::size_t k = 0; k < blocks.size(); ++k) blocks[k] = as_block(blocks[k], y, variables_[k].value);
    return blocks;
  }

  Values jacobian_by_columns() const {
    const Value& y = stable_[0];
    Values blocks;
    for (const Value& x : values_of(variables_)) {
      const Value& whole = wholes_[blocks.size()];
      const auto column = [&](const Size& i) {
        return run(forward_mode, {whole}, {spread_to_whole(x, whole, one_hot(x.type(), i))});
      };
      const Value columns = ir::map(ir::product(x.shape()), column, std::string(op_))[0];
      blocks.push_back(as_block(ir::move_axis(ir::cast(columns, x.dtype()), 0, y.rank()), y, x));
    }
    return blocks;
  }

  Values pull(const Values& cotangents) const {
    Values pulled = run(reverse_mode, wholes_, cotangents);
    for (std::size_t k = 0; k < pulled.size(); ++k) pulled[k] = same_part(variables_[k].value, wholes_[k], pulled[k]);
    return pulled;
  }

  Values run(Values (*mode)(const Values&, const Values&, const Values&), const Values& variables,
             const Values& seeds) const {
    try {
      return runtime::with_deep_stack([&] { return mode(stable_, variables, seeds); });
    } catch (const NoDerivative& error) {
      fail<Error>(op_, "{}; stop_gradient treats its operand as a constant", error.what());
    }
  }

  void check_connections(const std::vector<NodePtr>& nodes, const std::unordered_set<Value>& used,
                         const GradOptions& options) const {
    const Values outputs = values_of(outputs_);
    std::unordered_set<ir::Binder> finished_loops;
    for (const NodePtr& node : nodes) {
      if (const auto* loop = node->as<op::Loop>()) finished_loops.insert(loop->binder());
    }
    const std::unordered_set<Value> active = active_values(outputs, wholes_);
    const std::string subject = outputs.size() == 1 ? outputs_[0].label : "each output";
    constexpr std::string_view remedy = "set zero_if_disconnected to get zeros";
    for (auto next = wholes_.begin(); const Operand& variable : variables_) {
      const Value& whole = *next++;
      for (const ir::Binder binder : variable.value.node().open_binders) {
        if (!finished_loops.contains(binder)) continue;
        fail<Error>(op_, "{} belongs to one step of a loop, so it can be a variable only within that step",
                    variable.label);
      }
      if (options.zero_if_disconnected || active.contains(whole)) continue;
      if (!used.contains(whole) && has_twin(whole, used)) {
        fail<Error>(op_,
                    "{} is written like a value that {} uses, but is another expression; keep that value in a "
                    "variable and use it in both places, or pass a function and a point",
                    variable.label, subject);
      }
      if (!used.contains(whole)) fail<Error>(op_, "{} does not depend on {}; {}", subject, variable.label, remedy);
      if (const std::string_view name = discrete_op_after(whole, nodes); !name.empty()) {
        fail<Error>(op_, "{} depends on {} only through {}, which has no derivative; {}", subject, variable.label, name,
                    remedy);
      }
    }
  }

  std::string_view op_;
  std::vector<Operand> outputs_, variables_;
  /// Each variable, or the tensor that it is a part of if the outputs use only that.
  Values wholes_;
  Values stable_;
};

using Exprs = std::vector<Expr>;
using frontend::RealList;

/// One part of a complex variable may well go unused.
GradOptions for_parts(const Exprs& wrt, GradOptions options) {
  options.zero_if_disconnected = options.zero_if_disconnected || frontend::any_complex(wrt);
  return options;
}

}  // namespace

Expr grad(const Expr& cost, const Expr& wrt, const GradOptions& options) { return grad(cost, Exprs{wrt}, options)[0]; }

Exprs grad(const Expr& cost, const Exprs& wrt, const GradOptions& options) {
  const RealList variables(wrt);
  return variables.join(
      frontend::wrap(Derivative("grad", {cost}, "cost", variables.reals(), for_parts(wrt, options)).gradient()));
}

Exprs grad(const Expr& cost, std::initializer_list<Expr> wrt, const GradOptions& options) {
  return grad(cost, Exprs(wrt), options);
}

Expr vjp(const Expr& output, const Expr& wrt, const Expr& cotangent, const GradOptions& options) {
  return vjp(output, Exprs{wrt}, cotangent, options)[0];
}

Exprs vjp(const Expr& output, const Exprs& wrt, const Expr& cotangent, const GradOptions& options) {
  return vjp(Exprs{output}, wrt, Exprs{cotangent}, options);
}

Exprs vjp(const Exprs& outputs, const Exprs& wrt, const Exprs& cotangents, const GradOptions& options) {
  const RealList values(outputs), variables(wrt);
  const Derivative derivative("vjp", values.reals(), "output", variables.reals(), for_parts(wrt, options));
  return variables.join(frontend::wrap(derivative.vjp(values.split(cotangents))));
}

Expr jvp(const Expr& output, const Expr& wrt, const Expr& tangent, const GradOptions& options) {
  return jvp(output, Exprs{wrt}, Exprs{tangent}, options);
}

Expr jvp(const Expr& output, const Exprs& wrt, const Exprs& tangents, const GradOptions& options) {
  return jvp(Exprs{output}, wrt, tangents, options)[0];
}

Exprs jvp(const Exprs& outputs, const Exprs& wrt, const Exprs& tangents, const GradOptions& options) {
  const RealList values(outputs), variables(wrt);
  const Derivative derivative("jvp", values.reals(), "output", variables.reals(), for_parts(wrt, options));
  return values.join(frontend::wrap(derivative.jvp(variables.split(tangents))));
}

Expr jacobian(const Expr& output, const Expr& wrt, const GradOptions& options) {
  return jacobian(output, Exprs{wrt}, options)[0];
}

Exprs jacobian(const Expr& output, const Exprs& wrt, const GradOptions& options) {
  if (frontend::is_complex(output)) {
    Exprs blocks = jacobian(frontend::wrap(frontend::packed(output)), wrt, options);
    for (Expr& block : blocks)
      block = frontend::unpacked(ir::move_axis(frontend::unwrap(block), output.ndim(), block.ndim() - 1));
    return blocks;
  }
  return frontend::wrap(Derivative("jacobian", {output}, "output", wrt, options).jacobian());
}

Exprs jacobian(const Expr& output, std::initializer_list<Expr> wrt, const GradOptions& options) {
  return jacobian(output, Exprs(wrt), options);
}

Expr hessian(const Expr& cost, const Expr& wrt, const GradOptions& options) {
  const Exprs gradient = frontend::wrap(Derivative("hessian", {cost}, "cost", {wrt}, options).gradient());
  return frontend::wrap(
      Derivative("hessian", gradient, "gradient", {wrt}, {.zero_if_disconnected = true}).jacobian()[0]);
}

Expr stop_gradient(const Expr& x) {
  if (frontend::is_complex(x)) return frontend::by_parts(stop_gradient, x);
  const Operand operand("stop_gradient", x);
  return operand.weak && ir::uniform_value(operand.value)
             ? x
             : frontend::wrap(ir::stop_gradient(operand.value), operand.weak);
}

}  // namespace abreast
