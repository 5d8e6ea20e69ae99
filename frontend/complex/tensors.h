// Complex tensors as a graph sees them: real, with the two parts along one more axis. Both views share the memory.
#pragma once

#include "abreast/tensor.h"

namespace abreast::frontend {

Tensor as_pairs(const Tensor& numbers);
/// The tensor is dense.
Tensor as_numbers(const Tensor& pairs);

}  // namespace abreast::frontend
