#include "frontend/complex/tensors.h"

#include "runtime/tensor_data.h"

namespace abreast::frontend {

Tensor as_pairs(const Tensor& numbers) {
  std::vector<std::int64_t> shape = numbers.shape(), strides = numbers.strides();
  for (std::int64_t& stride : strides) stride *= 2;
  shape.push_back(2);
  strides.push_back(1);
  return runtime::view_of(numbers, 0, ir::part_type(numbers.dtype()), std::move(shape), std::move(strides));
}

Tensor as_numbers(const Tensor& pairs) {
  const std::vector<std::int64_t> shape(pairs.shape().begin(), pairs.shape().end() - 1);
  return runtime::view_of(pairs, 0, ir::complex_type(pairs.dtype()), shape, runtime::dense_strides(shape));
}

}  // namespace abreast::frontend
