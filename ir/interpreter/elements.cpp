// Scalar ops, and the ops that move elements. Every address is checked, since the graph's promise that it is in range
// is one of the things under test.
#include <array>
#include <cstring>

#include "ir/interpreter/kernels.h"

namespace abreast::ir::interpreter {
namespace {

/// Calls visit(position in the window, position in x) for each element of a window into x.
template <class Visit>
void for_each_in_window(const Array& x, const std::vector<AxisMap>& axes, const Array& window, const Call& call,
                        const Visit& visit) {
  const std::int64_t count = window.count();
  if (count == 0) return;
  std::vector<std::int64_t> strides(window.shape.size());
  std::int64_t start = 0;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const AxisMap& map = axes[k];
    const std::int64_t stride = count_in(x, k + 1, axes.size());
    const std::int64_t first = call.size(map.offset);
    std::int64_t last = first;
    if (map.axis != AxisMap::fixed && window.shape[map.axis] > 1) {
      last += map.step * (window.shape[map.axis] - 1);
      strides[map.axis] += map.step * stride;
    }
    expect(first >= 0 && first < x.shape[k] && last >= 0 && last < x.shape[k], "a view is out of range");
    start += first * stride;
  }

  const std::int64_t row_length = strides.empty() ? 1 : window.shape.back();
  const std::int64_t step = strides.empty() ? 0 : strides.back();
  for (std::int64_t row = 0; row * row_length < count; ++row) {
    std::int64_t offset = start;
    std::int64_t rest = row;
    for (int axis = static_cast<int>(strides.size()) - 2; axis >= 0; --axis) {
      offset += rest % window.shape[axis] * strides[axis];
      rest /= window.shape[axis];
    }
    for (std::int64_t k = 0; k < row_length; ++k) visit(row * row_length + k, offset + k * step);
  }
}

/// Calls visit(position among the picked elements, position in x, count) for each block that the indices pick.
template <class Visit>
void for_each_picked(const Array& x, std::span<const Array* const> indices, const Visit& visit) {
  const std::int64_t block = count_in(x, indices.size(), x.shape.size());
  const std::int64_t picks = indices[0]->count();
  for (std::int64_t pick = 0; pick < picks; ++pick) {
    std::int64_t row = 0;
    for (std::size_t axis = 0; axis < indices.size(); ++axis) {
      const std::int64_t index = indices[axis]->get(pick).to_integer();
      expect(index >= 0 && index < x.shape[axis], "an unchecked index is out of range");
      row = row * x.shape[axis] + index;
    }
    visit(pick * block, row * block, block);
  }
}

void combine_into(Array& x, std::int64_t position, Literal value, Combine how) {
  if (how != Combine::Set) {
    const ScalarOp& op = scalar_op(how == Combine::Add ? Core::Add : Core::Max);
    value = op.evaluate(std::array{x.get(position), value}, x.type);
  }
  x.set(position, value);
}

}  // namespace

void copy(const Array& from, std::int64_t source, Array& to, std::int64_t target, std::int64_t count) {
  const int width = byte_width(from.type);
  if (count > 0) std::memcpy(to.bytes.data() + target * width, from.bytes.data() + source * width, count * width);
}

void run(const op::SizeValue& op, Call& call) { call.results[0].set(0, Literal::integer(i64, call.size(op.size))); }

void run(const op::Iota& /*op*/, Call& call) {
  Array& result = call.results[0];
  for (std::int64_t k = 0; k < result.shape[0]; ++k) result.set(k, Literal::integer(i64, k));
}

void run(const op::Scalar& op, Call& call) {
  Array& result = call.results[0];
  for (const Array* operand : call.operands) expect(operand->shape == result.shape, "a scalar op's shapes differ");
  const std::size_t arity = call.operands.size();
  const Array* const* operands = call.operands.data();
  std::vector<Literal> storage(arity);
  Literal* elements = storage.data();
  const std::span<const Literal> all = storage;
  for (std::int64_t position = 0, count = result.count(); position < count; ++position) {
    for (std::size_t k = 0; k < arity; ++k) elements[k] = operands[k]->get(position);
    result.set(position, op.op->evaluate(all, result.type));
  }
}

void run(const op::View& op, Call& call) {
  const Array& x = *call.operands[0];
  const int width = byte_width(x.type);
  const std::byte* from = x.bytes.data();
  std::byte* to = call.results[0].bytes.data();
  for_each_in_window(x, op.axes, call.results[0], call, [&](std::int64_t target, std::int64_t source) {
    std::memcpy(to + target * width, from + source * width, width);
  });
}

void run(const op::Reshape& /*op*/, Call& call) {
  expect(call.operands[0]->count() == call.results[0].count(), "a reshape changes the number of elements");
  call.results[0].bytes = call.operands[0]->bytes;
}

void run(const op::Concat& op, Call& call) {
  Array& result = call.results[0];
  if (result.count() == 0) return;
  const std::int64_t rows = count_in(result, 0, op.axis);
  std::int64_t total = 0;
  for (const Array* part : call.operands) total += part->count();
  expect(total == result.count(), "a concatenation's parts do not fill it");
  for (std::int64_t row = 0, target = 0; row < rows; ++row) {
    for (const Array* part : call.operands) {
      const std::int64_t length = part->count() / rows;
      copy(*part, row * length, result, target, length);
      target += length;
    }
  }
}

void run(const op::Update& op, Call& call) {
  Array& result = call.results[0];
  const Array& patch = *call.operands[1];
  result.bytes = call.operands[0]->bytes;
  for_each_in_window(result, op.axes, patch, call, [&](std::int64_t source, std::int64_t target) {
    combine_into(result, target, patch.get(source), op.combine);
  });
}

void run(const op::Index& op, Call& call) {
  const Array& indices = *call.operands[0];
  const std::int64_t bound = call.size(op.bound);
  const std::int64_t window = call.size(op.window);
  for (std::int64_t position = 0, count = indices.count(); position < count; ++position) {
    const std::int64_t given = indices.get(position).to_integer();
    const std::int64_t index = given < 0 ? given + bound : given;
    if (index < 0 || index > bound - window) {
      std::vector<std::int64_t> details = {given, window, bound};
      for (const Size& step : op.steps) details.push_back(call.size(step));
      op.whole_failure().raise(details);
    }
    call.results[0].set(position, Literal::integer(i64, index));
  }
}

void run(const op::Gather& /*op*/, Call& call) {
  const Array& x = *call.operands[0];
  for_each_picked(x, std::span(call.operands).subspan(1),
                  [&](std::int64_t target, std::int64_t source, std::int64_t count) {
                    copy(x, source, call.results[0], target, count);
                  });
}

void run(const op::Scatter& op, Call& call) {
  Array& result = call.results[0];
  const Array& patch = *call.operands[1];
  result.bytes = call.operands[0]->bytes;
  std::vector<bool> written(op.unique ? result.count() : 0);
  for_each_picked(result, std::span(call.operands).subspan(2),
                  [&](std::int64_t source, std::int64_t target, std::int64_t count) {
                    if (op.unique && count > 0) {
                      expect(!written[target], "a scatter that is marked unique has duplicate indices");
                      written[target] = true;
                    }
                    for (std::int64_t k = 0; k < count; ++k) {
                      combine_into(result, target + k, patch.get(source + k), op.combine);
                    }
                  });
}

}  // namespace abreast::ir::interpreter
