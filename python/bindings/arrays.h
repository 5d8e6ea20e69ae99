// Values between Python and Tensor, without copies.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <optional>
#include <string>

#include "abreast/tensor.h"
#include "gil.h"

namespace abreast::python {

namespace nb = nanobind;

/// Python's Tensor. It remembers if its memory was lent only for reading, and lends it on in the same way.
struct Array {
  Tensor tensor;
  bool read_only = false;
};

/// What an error calls a value, such as `function: input 0 ("x")`. It is worked out only when needed.
using Label = std::function<std::string()>;

void import_numpy();

nb::object to_numpy(DType dtype);
/// From whatever np.dtype takes, or a short name such as "f32".
DType to_dtype(nb::handle dtype);
/// Whether it is a NumPy array or scalar, or offers itself as an array.
bool is_array(nb::handle value);

/// Shares the value's memory if that can be used as it is. Otherwise, host values are converted without loss.
Array to_array(nb::handle value, std::optional<DType> dtype, const Label& label);
/// Always shares the value's memory, which must be writable.
Tensor to_destination(nb::handle value, const Label& label);

/// Copies only from a GPU.
nb::object to_numpy(const Array& array);
/// An object with `__dlpack__`, once the values are there.
nb::object to_dlpack(const Array& array);
/// DLPack's device type and number.
nb::tuple dlpack_device(Device device);

}  // namespace abreast::python
