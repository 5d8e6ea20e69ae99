// NumPy arrays go through NumPy's C API, which costs least for each call, and all others through DLPack.
#include "arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <memory>
#include <string_view>
#include <vector>

#include "abreast/error.h"

namespace abreast::python {
namespace {

using namespace nb::literals;

struct Element {
  DType dtype;
  std::string_view name;
  int numpy_number;
  char numpy_kind;
  nb::dlpack::dtype dlpack;

  int bytes() const { return dlpack.bits / 8; }
};

/// In the order of DType.
constexpr std::array<Element, 13> elements = {{
    {boolean, "boolean", NPY_BOOL, 'b', nb::dtype<bool>()},
    {i8, "i8", NPY_INT8, 'i', nb::dtype<std::int8_t>()},
    {i16, "i16", NPY_INT16, 'i', nb::dtype<std::int16_t>()},
    {i32, "i32", NPY_INT32, 'i', nb::dtype<std::int32_t>()},
    {i64, "i64", NPY_INT64, 'i', nb::dtype<std::int64_t>()},
    {u8, "u8", NPY_UINT8, 'u', nb::dtype<std::uint8_t>()},
    {u16, "u16", NPY_UINT16, 'u', nb::dtype<std::uint16_t>()},
    {u32, "u32", NPY_UINT32, 'u', nb::dtype<std::uint32_t>()},
    {u64, "u64", NPY_UINT64, 'u', nb::dtype<std::uint64_t>()},
    {f32, "f32", NPY_FLOAT32, 'f', nb::dtype<float>()},
    {f64, "f64", NPY_FLOAT64, 'f', nb::dtype<double>()},
    {c64, "c64", NPY_COMPLEX64, 'c', {static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex), 64, 1}},
    {c128, "c128", NPY_COMPLEX128, 'c', {static_cast<std::uint8_t>(nb::dlpack::dtype_code::Complex), 128, 1}},
}};

const Element& element_of(DType dtype) { return elements[static_cast<std::size_t>(dtype)]; }

template <class Test>
const Element* find_element(const Test& test) {
  for (const Element& element : elements) {
    if (test(element)) return &element;
  }
  return nullptr;
}

const Element* element_of(PyArray_Descr* descr) {
  return find_element(
      [&](const Element& e) { return e.numpy_kind == descr->kind && e.bytes() == PyDataType_ELSIZE(descr); });
}

/// A reference that any thread may drop.
std::shared_ptr<const void> share(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire gil;
            Py_DECREF(held);
          }};
}

/// Nothing, unless it is a plain ndarray whose elements a kernel can address.
std::optional<Array> borrow_numpy(nb::handle value) {
  if (!PyArray_CheckExact(value.ptr())) return std::nullopt;
  auto* array = reinterpret_cast<PyArrayObject*>(value.ptr());
  const Element* element = element_of(PyArray_DESCR(array));
  if (element == nullptr || !PyArray_ISALIGNED(array) || !PyArray_ISNOTSWAPPED(array)) return std::nullopt;
  const int rank = PyArray_NDIM(array);
  const std::vector<std::int64_t> shape(PyArray_DIMS(array), PyArray_DIMS(array) + rank);
  std::vector<std::int64_t> strides;
  if (!PyArray_IS_C_CONTIGUOUS(array)) {
    for (int axis = 0; axis < rank; ++axis) {
      // A complex number is aligned as its parts are.
      if (shape[axis] > 1 && PyArray_STRIDE(array, axis) % element->bytes() != 0) return std::nullopt;
      strides.push_back(PyArray_STRIDE(array, axis) / element->bytes());
    }
  }
  return Array{Tensor::borrow(PyArray_DATA(array), element->dtype, shape, strides, Device::cpu(), share(value)),
               !PyArray_ISWRITEABLE(array)};
}

bool is_on_gpu(int device_type) {
  return device_type == nb::device::cuda::value || device_type == nb::device::cuda_managed::value;
}

nb::object request_capsule(nb::handle value, const Label& label) {
  const auto type = nb::cast<int>(nb::int_(value.attr("__dlpack_device__")()[0]));
  if (!is_on_gpu(type) && type != nb::device::cpu::value && type != nb::device::cuda_host::value) {
    throw DeviceError(label() + " was given an array on DLPack's device type " + std::to_string(type) +
                      ", which is neither the host nor a CUDA GPU");
  }
  // 1 is CUDA's legacy default stream, on which all our work runs. The producer makes it wait for the values.
  const nb::object stream = is_on_gpu(type) ? nb::object(nb::int_(1)) : nb::none();
  try {
    return value.attr("__dlpack__")("stream"_a = stream, "max_version"_a = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    // This is how the standard says that producers from before DLPack 1.0 are recognised.
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return value.attr("__dlpack__")("stream"_a = stream);
}

std::string name_of(nb::dlpack::dtype dtype) {
  // By DLPack's codes.
  constexpr std::array kinds = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  return (dtype.code < kinds.size() ? kinds[dtype.code] : "float") + std::to_string(dtype.bits);
}

Array borrow_dlpack(nb::handle value, const Label& label) {
  nb::object capsule;
  try {
    capsule = entering_python([&] { return request_capsule(value, label); });
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw TypeError(label() + " was given an array that cannot be shared: " + nb::str(error.value()).c_str());
  }
  // The first cast leaves the capsule alone if it is marked read-only.
  nb::ndarray<> writable;
  const bool read_only = !nb::try_cast(capsule, writable);
  const auto array = std::make_shared<const nb::ndarray<nb::ro>>(read_only ? nb::cast<nb::ndarray<nb::ro>>(capsule)
                                                                           : nb::ndarray<nb::ro>(writable));
  const Element* element = find_element([&](const Element& e) { return e.dlpack == array->dtype(); });
  if (element == nullptr) {
    throw TypeError(label() + " was given values of type " + name_of(array->dtype()) +
                    "; cast them to bool, an integer type, float32, float64, complex64 or complex128");
  }
  const std::vector<std::int64_t> shape(array->shape_ptr(), array->shape_ptr() + array->ndim());
  const std::vector<std::int64_t> strides(array->stride_ptr(), array->stride_ptr() + array->ndim());
  const Device device = is_on_gpu(array->device_type()) ? Device::cuda(array->device_id()) : Device::cpu();
  return {Tensor::borrow(array->data(), element->dtype, shape, strides, device, array), read_only};
}

std::optional<Array> borrow(nb::handle value, const Label& label) {
  if (PyArray_Check(value.ptr())) return borrow_numpy(value);
  if (nb::isinstance<Array>(value)) return nb::cast<Array>(value);
  if (nb::hasattr(value.type(), "__dlpack__")) return borrow_dlpack(value, label);
  return std::nullopt;
}

/// A scalar that needs no conversion.
std::optional<Tensor> exact_scalar(nb::handle value, DType dtype) {
  if (dtype == f64 && PyFloat_Check(value.ptr())) return Tensor::scalar(PyFloat_AsDouble(value.ptr()));
  std::int64_t integer = 0;
  if (dtype == i64 && PyLong_CheckExact(value.ptr()) && nb::try_cast(value, integer)) return Tensor::scalar(integer);
  return std::nullopt;
}

nb::capsule keeper_of(const Tensor& tensor) {
  return {new Tensor(tensor), [](void* kept) noexcept { delete static_cast<Tensor*>(kept); }};
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

nb::object to_numpy(DType dtype) {
  return nb::steal(reinterpret_cast<PyObject*>(PyArray_DescrFromType(element_of(dtype).numpy_number)));
}

DType to_dtype(nb::handle dtype) {
  if (nb::isinstance<nb::str>(dtype)) {
    // Our names come first: they count bits, and NumPy's "i8" counts bytes.
    const auto name = nb::cast<std::string>(dtype);
    if (const Element* element = find_element([&](const Element& e) { return e.name == name; })) return element->dtype;
  }
  const bool is_shape = PyTuple_Check(dtype.ptr()) || PyList_Check(dtype.ptr());
  if (PyLong_Check(dtype.ptr()) || is_shape) {
    throw TypeError(std::string("dtype: ") + nb::repr(dtype).c_str() +
                    R"( is not a type. An input's type comes before its lengths, as in vector("v", "f64", 3) or )"
                    R"(vector("v", length=3), and a shape is one tuple, as in zeros((2, 3)))");
  }
  PyArray_Descr* descr = nullptr;
  if (PyArray_DescrConverter(dtype.ptr(), &descr) == 0) throw nb::python_error();
  const nb::object owned = nb::steal(reinterpret_cast<PyObject*>(descr));
  if (const Element* element = element_of(descr)) return element->dtype;
  throw TypeError(std::string("dtype: there is no ") + nb::str(owned).c_str() +
                  "; elements are bool, integers, float32, float64, complex64 or complex128");
}

bool is_array(nb::handle value) {
  return nb::hasattr(value.type(), "__array__") || nb::hasattr(value.type(), "__dlpack__");
}

Array to_array(nb::handle value, std::optional<DType> dtype, const Label& label) {
  if (std::optional<Tensor> scalar = dtype ? exact_scalar(value, *dtype) : std::nullopt) return {std::move(*scalar)};
  std::optional<Array> array = borrow(value, label);
  if (array && array->tensor.dtype() == dtype.value_or(array->tensor.dtype())) return std::move(*array);
  if (array && array->tensor.device() != Device::cpu()) {
    throw TypeError(label() + " has type " + nb::str(to_numpy(*dtype)).c_str() + ", but was given values of type " +
                    nb::str(to_numpy(array->tensor.dtype())).c_str() + " on a GPU; cast them first");
  }
  const nb::object conform = nb::module_::import_("abreast._conversion").attr("conform");
  const nb::object given = array ? to_numpy(*array) : nb::borrow(value), wanted = dtype ? to_numpy(*dtype) : nb::none();
  const nb::object converted = entering_python([&] { return conform(given, wanted, label()); });
  if (std::optional<Array> usable = borrow_numpy(converted)) return std::move(*usable);
  throw TypeError(label() + " was given values of type " + nb::str(converted.attr("dtype")).c_str() +
                  "; cast them to float32 or float64");
}

Tensor to_destination(nb::handle value, const Label& label) {
  // A subclass, such as a memory map, is written through a plain view.
  const nb::object plain =
      PyArray_Check(value.ptr()) ? nb::module_::import_("numpy").attr("asarray")(value) : nb::borrow(value);
  const std::optional<Array> array = borrow(plain, label);
  if (!array || array->read_only) throw TypeError(label() + " needs a writable, aligned array of the output's type");
  return array->tensor;
}

nb::object to_numpy(const Array& array) {
  const bool is_here = array.tensor.device() == Device::cpu();
  const Tensor tensor = is_here ? array.tensor : without_gil([&] { return array.tensor.to(Device::cpu()); });
  const Element& element = element_of(tensor.dtype());
  std::vector<npy_intp> strides = tensor.strides();
  for (npy_intp& stride : strides) stride *= element.bytes();
  const int flags = is_here && array.read_only ? 0 : NPY_ARRAY_WRITEABLE;
  // An empty tensor may have no address, and NumPy then allocates.
  void* const data = tensor.data();
  nb::object result =
      nb::steal(PyArray_New(&PyArray_Type, tensor.rank(), tensor.shape().data(), element.numpy_number,
                            data != nullptr ? strides.data() : nullptr, data, 0, data != nullptr ? flags : 0, nullptr));
  if (!result.is_valid()) throw nb::python_error();
  auto* made = reinterpret_cast<PyArrayObject*>(result.ptr());
  if (data != nullptr && PyArray_SetBaseObject(made, keeper_of(tensor).release().ptr()) < 0) throw nb::python_error();
  return result;
}

nb::object to_dlpack(const Array& array) {
  const Tensor& tensor = array.tensor;
  // This waits, so the values are ready for every stream, and a kernel's error is raised before they leave us.
  void* const data = without_gil([&] { return tensor.data(); });
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::tuple device = dlpack_device(tensor.device());
  const auto lend = [&]<class... Access>() {
    return nb::cast(nb::ndarray<nb::array_api, Access...>(data, shape.size(), shape.data(), keeper_of(tensor),
                                                          tensor.strides().data(), element_of(tensor.dtype()).dlpack,
                                                          nb::cast<int>(device[0]), nb::cast<int>(device[1])),
                    nb::rv_policy::reference);
  };
  return array.read_only ? lend.operator()<nb::ro>() : lend.operator()<>();
}

nb::tuple dlpack_device(Device device) {
  return nb::make_tuple(device == Device::cpu() ? nb::device::cpu::value : nb::device::cuda::value, device.index());
}

}  // namespace abreast::python
