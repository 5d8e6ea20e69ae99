// Traces a function and its rules, and checks what they give.
#include "abreast/derivatives.h"
#include "abreast/elementwise.h"
#include "abreast/grad.h"
#include "abreast/labels.h"
#include "abreast/shapes.h"
#include "frontend/complex/parts.h"
#include "frontend/grad/custom_rules.h"
#include "frontend/ops/operand.h"

namespace abreast {

using namespace autodiff;
using frontend::fail;
using frontend::Operand;

namespace {

using Exprs = std::vector<Expr>;

/// Counts the rules that this thread is in the middle of tracing.
class OpenRule {
 public:
  OpenRule() { ++count(); }
  OpenRule(const OpenRule&) = delete;
  OpenRule& operator=(const OpenRule&) = delete;
  ~OpenRule() { --count(); }

  static int& count() {
    thread_local int open = 0;
    return open;
  }
};

/// A list of expressions, of which the floats, and the parts of complex numbers, have derivatives.
class Floats {
 public:
  Floats(std::string_view op, const Exprs& list, const std::string& role)
      : op_(op), count_(list.size()), parts_(list), list_(parts_.reals()) {
    for (std::size_t k = 0; k < list_.size(); ++k) {
      const Operand x(op, list_[k], role + " " + std::to_string(k));
      if (!ir::is_float(x.dtype())) continue;
      places_.push_back(k);
      floats_.push_back(x);
    }
  }

  Values values() const { return values_of(floats_); }

  /// The list, with these for its floats.
  Exprs with(const Values& values) const { return replacing(list_, values); }

  /// Likewise, with zeros for the others.
  Exprs seeds(const Values& values) const {
    Exprs zeros;
    for (const Expr& x : list_) zeros.push_back(zeros_like(x));
    return replacing(std::move(zeros), values);
  }

  /// From what a rule gave for each of the list, the derivative of each float, in its type and shape.
  Values derivatives(const Exprs& answers, std::string_view rule, std::string_view owners) const {
    if (answers.size() != count_) {
      fail<Error>(op_, "its {} gives {} values, but it has {} {}", rule, answers.size(), count_, owners);
    }
    const Exprs reals = parts_.split(answers);
    Values values;
    for (std::size_t k = 0; k < floats_.size(); ++k) {
      const Operand& owner = floats_[k];
      const Expr& given = reals[places_[k]];
      Operand answer(op_, given.has_value() ? given : 0, "what its " + std::string(rule) + " gives");
      convert(op_, answer, owner.dtype());
      values.push_back(broadcast_into(op_, answer, owner.shape(), "the shape of " + owner.label));
    }
    return values;
  }

 private:
  Exprs replacing(Exprs list, const Values& values) const {
    for (std::size_t k = 0; k < floats_.size(); ++k) {
      list[places_[k]] = detail::labelled(frontend::wrap(values[k], floats_[k].weak), "");
    }
    return parts_.join(list);
  }

  std::string_view op_;
  std::size_t count_;
  frontend::RealList parts_;
  Exprs list_;
  std::vector<std::size_t> places_;
  std::vector<Operand> floats_;
};

}  // namespace

Exprs custom_derivative(const ListFunction& f, const Exprs& arguments, const DerivativeRules& rules) {
  const std::string& op = rules.name;
  if (!rules.jvp && !rules.vjp) fail<Error>(op, "it needs a jvp or a vjp");
  const Floats sources(op, arguments, "argument");
  const bool has_rules = OpenRule::count() < rules.orders && !sources.values().empty();
  Exprs constants = arguments;
  for (Expr& x : constants) x = has_rules ? stop_gradient(x) : x;
  const Floats results(op, f(constants), "result");
  const Values values = results.values();
  if (values.empty()) return results.with({});
  if (!has_rules) return results.with(with_no_rule(values, op));

  const Formals formals = Formals::make(values, sources.values());
  const OpenRule open;
  Values tangents;
  Values cotangents;
  if (rules.jvp) {
    const Exprs answers = rules.jvp(arguments, results.with(formals.results), sources.seeds(formals.tangents));
    tangents = results.derivatives(answers, "jvp", "results");
  }
  if (rules.vjp) {
    const Exprs answers = rules.vjp(arguments, results.with(formals.results), results.seeds(formals.cotangents));
    cotangents = sources.derivatives(answers, "vjp", "arguments");
  }
  return results.with(with_rules(values, sources.values(), formals, tangents, cotangents, op));
}

}  // namespace abreast
