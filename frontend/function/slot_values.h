// Measures arguments into the slots that plans are chosen by and run on.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <span>

#include "abreast/tensor.h"
#include "ir/graph.h"
#include "runtime/layout.h"
#include "runtime/plan.h"

namespace abreast::frontend {

class SlotValues {
 public:
  /// For the arguments as they lie on `device`, or will once `bring` has taken them there.
  SlotValues(std::span<const runtime::ArgumentSlots> layout, std::span<const Tensor> arguments, Device device);
  /// For dense arguments in which every unknown length, and every integer that sizes depend on, is `length`.
  SlotValues(std::span<const runtime::ArgumentSlots> layout, const ir::Values& inputs, std::int64_t length);

  std::span<const std::int64_t> values() const { return {values_.data(), values_.size()}; }

 private:
  boost::container::small_vector<std::int64_t, 64> values_;
};

/// The tensor on another device. A transposed, flipped or broadcast one goes to a GPU as it lies, with no repacking.
Tensor bring(const Tensor& tensor, Device device);
/// What `bring` copies.
std::size_t bytes_to_bring(const Tensor& tensor, Device device);

}  // namespace abreast::frontend
