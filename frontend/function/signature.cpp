#include "frontend/function/signature.h"

#include <fmt/format.h>

#include <unordered_map>

#include "frontend/complex/tensors.h"
#include "frontend/ops/operand.h"
#include "runtime/tensor_data.h"

namespace abreast::frontend {
namespace {

using runtime::TensorData;

bool has_sizes(const std::vector<std::int64_t>& shape, const std::vector<std::optional<std::int64_t>>& sizes) {
  if (shape.size() != sizes.size()) return false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (sizes[axis].value_or(shape[axis]) != shape[axis]) return false;
  }
  return true;
}

std::string sizes_text(const std::vector<std::optional<std::int64_t>>& sizes) {
  std::vector<std::string> parts;
  parts.reserve(sizes.size());
  for (const auto& size : sizes) parts.push_back(size ? std::to_string(*size) : "?");
  return fmt::format("({}{})", fmt::join(parts, ", "), sizes.size() == 1 ? "," : "");
}

/// The parts of a weak scalar of any type.
Tensor weak_pair(const Tensor& scalar, DType part) {
  const ir::Array given = runtime::to_array(ir::is_complex(scalar.dtype()) ? as_pairs(scalar) : scalar);
  ir::Array pair = ir::Array::zeros(part, {2});
  for (std::int64_t k = 0; k < given.count(); ++k) pair.set(k, given.get(k));
  return runtime::to_tensor(pair);
}

}  // namespace

void Parameter::make_complex() {
  dtype = ir::complex_type(dtype);
  sizes.pop_back();
}

std::optional<Tensor> Parameter::accept(const Tensor& argument) const {
  if (!argument) throw Error(fmt::format("{}: {} was given an empty Tensor", op, label));
  const TensorData& given = TensorData::of(argument);
  if (!has_sizes(given.shape, sizes)) {
    throw ShapeError(fmt::format("{}: {} has rank {} and shape {}, but was given a tensor of rank {} and shape {}", op,
                                 label, sizes.size(), sizes_text(sizes), given.shape.size(),
                                 runtime::shape_text(given.shape)));
  }
  if (given.dtype == dtype) return ir::is_complex(dtype) ? std::optional(as_pairs(argument)) : std::nullopt;
  if (given.weak && ir::is_complex(dtype)) return weak_pair(argument, ir::part_type(dtype));
  if (!given.weak || ir::is_complex(given.dtype)) {
    throw TypeError(fmt::format("{}: {} has type {}, but was given a tensor of type {}", op, label, ir::name_of(dtype),
                                ir::name_of(given.dtype)));
  }
  const ir::Literal value = runtime::to_literal(argument);
  if (const auto converted = convert_weak(value, dtype)) return runtime::to_tensor(ir::Array::scalar(*converted));
  throw TypeError(fmt::format("{}: {} has type {}, which cannot take the {} {}", op, label, ir::name_of(dtype),
                              ir::is_float(value.type()) ? "float" : "integer", value.to_string()));
}

Signature::Signature(std::span<const ir::Value> inputs, const std::set<std::size_t>& complex) {
  std::unordered_map<ir::Size, std::pair<std::size_t, std::size_t>> first_use;
  for (std::size_t number = 0; number < inputs.size(); ++number) {
    const ir::Value& input = inputs[number];
    Parameter& parameter = parameters_.emplace_back(
        Parameter{"function", fmt::format("input {} (\"{}\")", number, input.node().name), input.dtype(), {}});
    for (const ir::Size& extent : input.shape()) {
      const std::size_t axis = parameter.sizes.size();
      parameter.sizes.push_back(extent.constant());
      if (extent.constant()) continue;
      const auto [first, is_new] = first_use.try_emplace(extent, number, axis);
      if (!is_new) ties_.push_back({number, axis, first->second.first, first->second.second});
    }
    if (complex.contains(number)) parameter.make_complex();
  }
}

std::vector<Tensor> Signature::accept(std::span<const Tensor> arguments) const {
  if (arguments.size() != parameters_.size()) wrong_count(arguments.size());
  std::vector<Tensor> converted;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (std::optional<Tensor> replacement = parameters_[i].accept(arguments[i])) {
      if (converted.empty()) converted.assign(arguments.begin(), arguments.end());
      converted[i] = std::move(*replacement);
    }
  }
  for (const Tie& tie : ties_) {
    const std::int64_t length = arguments[tie.input].shape()[tie.axis];
    const std::int64_t first = arguments[tie.first_input].shape()[tie.first_axis];
    if (length == first) continue;
    throw ShapeError(fmt::format("function: axis {} of {} has length {}, but must match axis {} of {}, of length {}",
                                 tie.axis, parameters_[tie.input].label, length, tie.first_axis,
                                 parameters_[tie.first_input].label, first));
  }
  return converted;
}

void Signature::wrong_count(std::size_t count) const {
  const std::size_t wanted = parameters_.size();
  throw TypeError(fmt::format("function: takes {} argument{}, but was given {}{}", wanted, wanted == 1 ? "" : "s",
                              count, count < wanted ? fmt::format("; {} is missing", parameters_[count].label) : ""));
}

}  // namespace abreast::frontend
