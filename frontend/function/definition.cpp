#include "frontend/function/definition.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "abreast/elementwise.h"
#include "abreast/shapes.h"
#include "frontend/complex/parts.h"
#include "frontend/ops/operand.h"
#include "ir/rewrite.h"

namespace abreast::frontend {
namespace {

constexpr std::string_view op = "function";

/// As the program has it.
Expr in_pairs(const Expr& x) { return is_complex(x) ? wrap(packed(x)) : x; }

/// Each complex variable or key, and its value, as reals.
std::vector<std::pair<Expr, Expr>> in_pairs(const std::vector<std::pair<Expr, Expr>>& entries) {
  std::vector<std::pair<Expr, Expr>> reals;
  for (const auto& [key, given] : entries) {
    if (!is_complex(key) || !given.has_value()) {
      reals.emplace_back(in_pairs(key), given);
      continue;
    }
    const Expr value = is_weak(given) ? cast(given, key.dtype()) : given;
    if (value.dtype() != key.dtype()) {
      fail<TypeError>(op, "an update or a given has type {}, but must have {}; cast it", value.dtype(), key.dtype());
    }
    if (packed(key).as<ir::op::Input>() != nullptr) {
      reals.emplace_back(in_pairs(key), in_pairs(value));
    } else {
      reals.emplace_back(parts_of(key).re, parts_of(value).re);
      reals.emplace_back(parts_of(key).im, parts_of(value).im);
    }
  }
  return reals;
}

/// As pairs that depend on the very parts by which a gradient may be taken, where `packed` might look behind those.
Expr from_own_parts(const Expr& z, DType part) {
  const Parts parts = parts_of(is_weak(z) ? cast(z, ir::complex_type(part)) : as_complex(z));
  return stack({parts.re, parts.im}, -1);
}

std::set<std::size_t> complex_among(const std::vector<Expr>& list) {
  std::set<std::size_t> places;
  for (std::size_t k = 0; k < list.size(); ++k) {
    if (is_complex(list[k])) places.insert(k);
  }
  return places;
}

ir::Values checked_inputs(const std::vector<Expr>& inputs) {
  ir::Values values;
  std::unordered_map<ir::Value, std::size_t> numbers;
  for (const Expr& input : inputs) {
    const std::size_t number = values.size();
    if (!input.has_value()) fail<Error>(op, "input {} is an empty Expr", number);
    const ir::Value& value = values.emplace_back(unwrap(in_pairs(input)));
    if (value.as<ir::op::Input>() == nullptr) {
      fail<Error>(op, "input {} is the result of {}, not an input; to feed it, replace it by one in `givens`", number,
                  ir::op_name(value.node()));
    }
    if (shared_part(value.node_ptr())) {
      fail<Error>(op, "input {} (\"{}\") is a shared variable, which is read without being passed", number,
                  value.node().name);
    }
    if (const auto [first, is_new] = numbers.emplace(value, number); !is_new) {
      fail<Error>(op, "\"{}\" is both input {} and input {}", value.node().name, first->second, number);
    }
  }
  return values;
}

/// `value` with the dtype and rank of `model`, and its lengths where `must_match` says so.
ir::Value conformed(const Expr& value, const ir::Value& model, const std::string& role,
                    const std::function<bool(const ir::Size&)>& must_match) {
  Operand operand(op, value, role);
  const bool takes_type = operand.weak && (ir::is_float(model.dtype()) || !ir::is_float(operand.dtype()));
  if (takes_type) convert_for_storing(op, operand, model.dtype(), role);
  if (operand.dtype() != model.dtype()) {
    fail<TypeError>(op, "{} has type {}, but must have {}; cast it", role, operand.dtype(), model.dtype());
  }
  const Message mismatch(op, "{} has shape {}, but must have {}", role, operand.shape(), model.shape());
  if (operand.rank() != model.rank()) throw ShapeError(mismatch.text());
  ir::Value result = operand.value;
  for (int axis = 0; axis < model.rank(); ++axis) {
    if (!must_match(model.shape()[axis])) continue;
    // The model's other lengths stay out of the message, which would otherwise depend on them.
    result = with_length(result, axis, model.shape()[axis],
                         Message(op, "{} has shape {}, but axis {} must have length {}", role, operand.shape(), axis,
                                 model.shape()[axis]));
  }
  return result;
}

bool is_fixed(const ir::Size& length) { return length.constant().has_value(); }

std::string quoted_name(const ir::Value& value) {
  return value.node().name.empty() ? std::string(ir::op_name(value.node())) : '"' + value.node().name + '"';
}

void add_updates(Definition& definition, const FunctionOptions& options) {
  for (const auto& [variable, value] : in_pairs(options.updates)) {
    const ir::Value target = Operand(op, variable, "the target of an update").value;
    const std::optional<SharedPart> part = shared_part(target.node_ptr());
    if (!part || target.as<ir::op::Input>() == nullptr) {
      fail<Error>(op, "only a shared variable can be updated, and {} is not one", quoted_name(target));
    }
    if (std::ranges::count(definition.writes, part->cell) > 0) {
      fail<Error>(op, "{} has two updates", quoted_name(target));
    }
    definition.writes.push_back(part->cell);
    definition.program.outputs.push_back(conformed(value, target, "the update of " + quoted_name(target), is_fixed));
  }
}

/// What stands for an input brings its own lengths. What stands for any other expression must have that one's.
ir::Values with_givens(const ir::Values& outputs, const FunctionOptions& options) {
  ir::Substitution of_inputs;
  std::vector<std::pair<ir::Value, Expr>> of_others;
  std::unordered_set<ir::Value> keys;
  for (const auto& [expression, stand_in] : in_pairs(options.givens)) {
    const ir::Value key = Operand(op, expression, "the key of a given").value;
    if (!keys.insert(key).second) fail<Error>(op, "{} has two givens", quoted_name(key));
    if (key.as<ir::op::Input>() == nullptr) {
      of_others.emplace_back(key, stand_in);
      continue;
    }
    const ir::Value value = conformed(stand_in, key, "the given for " + quoted_name(key), is_fixed);
    of_inputs.emplace(key, value);
    for (int axis = 0; axis < key.rank(); ++axis) {
      if (const ir::Symbol* extent = key.shape()[axis].symbol()) {
        of_inputs.emplace(ir::value_of(*extent), ir::from_size(value.shape()[axis]));
      }
    }
  }
  ir::Substitution all = of_inputs;
  for (const auto& [key, stand_in] : of_others) {
    const ir::Value model = of_inputs.empty() ? key : ir::substitute({&key, 1}, of_inputs)[0];
    all.emplace(key,
                conformed(stand_in, model, "the given for " + quoted_name(key), [](const ir::Size&) { return true; }));
  }
  return all.empty() ? outputs : ir::substitute(outputs, all);
}

/// Adds the shared variables that the outputs need to the inputs, and checks that they need nothing else.
void close_over_leaves(Definition& definition) {
  ir::Program& program = definition.program;
  std::unordered_set<ir::Value> provided;
  const auto provide = [&](const ir::Value& input) {
    provided.insert(input);
    for (const ir::Value& extent : ir::strict_inputs(input.node())) provided.insert(extent);
  };
  const auto read = [&](const std::shared_ptr<SharedCell>& cell, const ir::Value& input) {
    definition.reads.push_back(cell);
    provide(program.inputs.emplace_back(input));
  };
  std::ranges::for_each(program.inputs, provide);

  const std::vector<ir::NodePtr> nodes = ir::reachable(program.outputs);
  for (const ir::NodePtr& node : nodes) {
    if (node->as<ir::op::Input>() == nullptr || provided.contains(ir::Value(node))) continue;
    const std::optional<SharedPart> part = shared_part(node);
    if (!part) fail<Error>(op, "the outputs need \"{}\", which is not among the inputs", node->name);
    read(part->cell, ir::Value(node));
  }
  // A variable may be needed for its lengths alone.
  for (const ir::NodePtr& node : nodes) {
    if (node->as<ir::op::Extent>() == nullptr || provided.contains(ir::Value(node))) continue;
    const std::optional<SharedPart> part = shared_part(node);
    if (!part) fail<Error>(op, "the outputs need {}, but that tensor is not among the inputs", node->name);
    ir::Values extents(part->cell->sizes.size());
    extents[part->axis] = ir::Value(node);
    read(part->cell, shared_input(part->cell, extents));
  }
}

}  // namespace

Cells Definition::variables() const {
  Cells cells;
  std::unordered_set<const SharedCell*> seen;
  for (const Cells* list : {&reads, &writes}) {
    std::ranges::copy_if(*list, std::back_inserter(cells),
                         [&](const auto& cell) { return seen.insert(cell.get()).second; });
  }
  return cells;
}

LockedVariables::LockedVariables(const Definition& definition) {
  // By address, so that two calls cannot deadlock.
  std::vector<SharedCell*> cells;
  for (const Cells* list : {&definition.reads, &definition.writes}) {
    for (const auto& cell : *list) cells.push_back(cell.get());
  }
  std::ranges::sort(cells);
  cells.erase(std::ranges::unique(cells).begin(), cells.end());
  for (SharedCell* cell : cells) locks_.emplace_back(cell->lock.get());
}

std::vector<Expr> applied(const Definition& definition, const std::vector<Expr>& arguments) {
  const std::span<const ir::Value> inputs = definition.user_inputs();
  if (!definition.writes.empty()) fail<Error>(op, "one with updates cannot be applied to expressions");
  if (arguments.size() != inputs.size()) {
    fail<TypeError>(op, "takes {} arguments, but was given {}", inputs.size(), arguments.size());
  }
  ir::Substitution all;
  std::unordered_map<ir::Size, ir::Size> lengths;
  for (std::size_t k = 0; const ir::Value& input : inputs) {
    const std::string role = "the argument for " + quoted_name(input);
    const bool is_pairs = definition.complex_inputs.contains(k);
    const Expr& given = arguments[k++];
    ir::Value value = conformed(is_pairs ? from_own_parts(given, input.dtype()) : given, input, role, is_fixed);
    for (int axis = 0; axis < input.rank(); ++axis) {
      const ir::Symbol* extent = input.shape()[axis].symbol();
      if (extent == nullptr) continue;
      const auto [first, is_new] = lengths.try_emplace(input.shape()[axis], value.shape()[axis]);
      if (is_new) all.emplace(ir::value_of(*extent), ir::from_size(first->second));
      value = with_length(
          value, axis, first->second,
          Message(op, "{} has shape {}, but axis {} must have length {}", role, value.shape(), axis, first->second));
    }
    all.emplace(input, value);
  }
  const ir::Values& outputs = definition.program.outputs;
  std::vector<Expr> results;
  for (const ir::Value& x : all.empty() ? outputs : ir::substitute(outputs, all)) {
    results.push_back(definition.complex_outputs.contains(results.size()) ? unpacked(x) : wrap(x));
  }
  return results;
}

Definition define(const std::vector<Expr>& inputs, const std::vector<Expr>& outputs, const FunctionOptions& options) {
  Definition definition;
  definition.complex_inputs = complex_among(inputs);
  definition.complex_outputs = complex_among(outputs);
  ir::Program& program = definition.program;
  program.inputs = checked_inputs(inputs);
  for (const Expr& output : outputs) {
    if (!output.has_value()) fail<Error>(op, "output {} is an empty Expr", program.outputs.size());
    program.outputs.push_back(unwrap(in_pairs(output)));
  }
  add_updates(definition, options);
  for (const ir::Value& output : program.outputs) {
    if (!output.node().open_binders.empty()) {
      fail<Error>(op, "an output or update uses a value from inside a scan's step; return that value from the step");
    }
  }
  program.outputs = with_givens(program.outputs, options);
  close_over_leaves(definition);
  return definition;
}

}  // namespace abreast::frontend
