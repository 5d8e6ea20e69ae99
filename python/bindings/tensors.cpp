// Element types, Device and Tensor.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/variant.h>

#include <array>
#include <variant>

#include "arguments.h"

namespace abreast::python {
namespace {

using Shape = std::variant<std::int64_t, std::vector<std::int64_t>>;

Tensor::Dims to_extents(const Shape& shape) {
  if (const auto* length = std::get_if<std::int64_t>(&shape)) return {*length};
  return std::get<std::vector<std::int64_t>>(shape);
}

void bind_device(nb::module_& m) {
  static constexpr std::array kinds = {"automatic", "cpu", "cuda", "interpreter"};
  nb::class_<Device>(m, "Device", "Where a tensor lies or a function runs. Its name is accepted in its place.")
      .def_static("automatic", &Device::automatic, "That of ABREAST_DEVICE, or else wherever each call ends soonest.")
      .def_static("cpu", &Device::cpu, "The host.")
      .def_static("cuda", &Device::cuda, "index"_a = 0, "An NVIDIA GPU.")
      .def_static("interpreter", &Device::interpreter, "The slow reference, with no optimisation or generated code.")
      .def_static("named", &Device::named, "name"_a, "From 'auto', 'cpu', 'cuda', 'cuda:1' or 'interpreter'.")
      .def_static("cuda_count", &Device::cuda_count, "The number of GPUs that this process can use.")
      .def_prop_ro(
          "kind", [](Device device) { return kinds[static_cast<std::size_t>(device.kind())]; },
          "'automatic', 'cpu', 'cuda' or 'interpreter'.")
      .def_prop_ro("index", &Device::index, "A GPU's number.")
      .def_prop_ro("name", &Device::name, "What `named` takes.")
      .def("available", &Device::available, "Whether a function can run there.")
      .def(
          "synchronize", [](Device device) { without_gil([&] { device.synchronize(); }); },
          "Waits for all work given to the device so far.")
      .def("__eq__", [](Device a, nb::handle b) { return nb::isinstance<Device>(b) && a == nb::cast<Device>(b); })
      .def("__hash__", [](Device device) { return nb::hash(nb::cast(device.name())); })
      .def("__str__", &Device::name)
      .def("__repr__", [](Device device) { return "Device.named('" + device.name() + "')"; })
      .def("__getstate__", &Device::name)
      .def("__setstate__", [](Device& device, std::string_view name) { new (&device) Device(Device::named(name)); });
}

Array moved(const Array& array, Device device) {
  Tensor there = without_gil([&] { return array.tensor.to(device); });
  const bool stayed = there.device() == array.tensor.device();
  return {std::move(there), stayed && array.read_only};
}

Array copied(const Array& array) {
  return {without_gil([&] { return array.tensor.copy(); })};
}

nb::object as_numpy(const Array& array, nb::handle dtype, std::optional<bool> copy) {
  const bool is_here = array.tensor.device() == Device::cpu();
  if (copy == false && !is_here) throw nb::value_error("Tensor: values on a GPU cannot reach NumPy without a copy");
  const nb::object still_copy = is_here ? nb::cast(copy) : nb::none();
  return nb::module_::import_("numpy").attr("array")(to_numpy(array), "dtype"_a = dtype, "copy"_a = still_copy);
}

using IntPair = std::optional<std::pair<int, int>>;

nb::object as_capsule(Array array, nb::handle /*stream*/, IntPair max_version, IntPair dl_device,
                      std::optional<bool> copy) {
  const auto is_wanted = [&](Device device) { return dlpack_device(device).equal(nb::cast(*dl_device)); };
  if (dl_device && !is_wanted(array.tensor.device())) {
    if (copy == false) throw nb::buffer_error("Tensor: it cannot reach another device without a copy");
    const Device device = is_wanted(Device::cpu()) ? Device::cpu() : Device::cuda(dl_device->second);
    if (!is_wanted(device)) throw nb::buffer_error("Tensor: it can be moved only to the host or a CUDA GPU");
    array = moved(array, device);
  } else if (copy == true) {
    array = copied(array);
  }
  if (array.read_only && (!max_version || max_version->first < 1)) {
    throw nb::buffer_error("Tensor: it is read-only, which DLPack cannot say before version 1.0");
  }
  return to_dlpack(array).attr("__dlpack__")("max_version"_a = max_version);
}

nb::object item_of(const Array& array) { return to_numpy(array).attr("item")(); }

std::string describe(const Array& array) {
  const nb::object text =
      nb::module_::import_("numpy").attr("array2string")(to_numpy(array), "separator"_a = ", ", "prefix"_a = "Tensor(");
  return "Tensor(" + nb::cast<std::string>(text) + ", dtype=" + nb::str(to_numpy(array.tensor.dtype())).c_str() +
         ", device=" + array.tensor.device().name() + ")";
}

void construct(Array* array, ArrayLike values, std::optional<DType> dtype) {
  new (array) Array(to_array(values.object, dtype, [] { return "Tensor: it"; }));
}

void bind_tensor(nb::module_& m) {
  const auto allocator = [](Tensor (*allocate)(DType, Tensor::Dims, Device)) {
    return [allocate](DType dtype, const Shape& shape, DeviceLike on) {
      return Array{allocate(dtype, to_extents(shape), on.device)};
    };
  };
  nb::class_<Array>(m, "Tensor", "Values on the host or a GPU, which NumPy and DLPack can read without a copy.")
      .def("__init__", construct, "values"_a, "dtype"_a = nb::none(),
           "Shares the memory of a NumPy or DLPack array, or else converts the values without loss.")
      .def_static("empty", allocator(Tensor::empty), "dtype"_a, "shape"_a, "device"_a = "cpu", "With its values unset.")
      .def_static("zeros", allocator(Tensor::zeros), "dtype"_a, "shape"_a, "device"_a = "cpu", "Filled with zeros.")
      .def_prop_ro(
          "dtype", [](const Array& a) { return a.tensor.dtype(); }, "The type of its elements.")
      .def_prop_ro(
          "shape", [](const Array& a) { return tuple_of(a.tensor.shape()); }, "The length of each axis.")
      .def_prop_ro(
          "strides", [](const Array& a) { return tuple_of(a.tensor.strides()); }, "In elements, not bytes.")
      .def_prop_ro(
          "rank", [](const Array& a) { return a.tensor.rank(); }, "The number of axes.")
      .def_prop_ro(
          "ndim", [](const Array& a) { return a.tensor.rank(); }, "NumPy's name for `rank`.")
      .def_prop_ro(
          "size", [](const Array& a) { return a.tensor.size(); }, "The number of elements.")
      .def_prop_ro(
          "device", [](const Array& a) { return a.tensor.device(); }, "Where it lies.")
      .def(
          "is_contiguous", [](const Array& a) { return a.tensor.is_contiguous(); }, "Whether it is dense, by rows.")
      .def(
          "wait", [](const Array& a) { without_gil([&] { a.tensor.wait(); }); },
          "Waits until the values are there, and raises any error that was found in computing them.")
      .def(
          "data",
          [](const Array& a) { return without_gil([&] { return reinterpret_cast<std::uintptr_t>(a.tensor.data()); }); },
          "The address of the first element on its device, after `wait`.")
      .def(
          "to", [](const Array& a, DeviceLike to) { return moved(a, to.device); }, "device"_a,
          "The same memory if it is there already, or else a copy.")
      .def("copy", copied, "A dense copy on the same device.")
      .def(
          "numpy", [](const Array& a) { return to_numpy(a); }, nb::sig("def numpy(self) -> abreast._types.NDArray"),
          "A view of values on the host, or a copy of those on a GPU.")
      .def("item", item_of, nb::sig("def item(self) -> typing.Any"), "Its one element, as a Python number.")
      .def("__bool__", [](const Array& a) { return static_cast<bool>(nb::bool_(to_numpy(a))); })
      .def("__int__", [](const Array& a) { return nb::int_(item_of(a)); })
      .def("__float__", [](const Array& a) { return nb::float_(item_of(a)); })
      .def("__array__", as_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none(),
           nb::sig("def __array__(self, dtype: abreast._types.DTypeLike | None = None, copy: bool | None = None) -> "
                   "abreast._types.NDArray"))
      .def("__dlpack__", as_capsule, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none(), "Waits for the values, so that any stream may read them.")
      .def("__dlpack_device__",
           [](const Array& a) -> nb::typed<nb::tuple, int, int> { return dlpack_device(a.tensor.device()); })
      .def("__repr__", describe)
      .def(
          "__getstate__", [](const Array& a) { return nb::make_tuple(to_numpy(a)); },
          nb::sig("def __getstate__(self) -> object"))
      .def("__setstate__", [](Array& a, nb::handle state) { construct(&a, {nb::object(state[0])}, std::nullopt); });

  m.def(
      "load_tensor", [](const std::filesystem::path& path) { return Array{load_tensor(path)}; }, "path"_a,
      nb::call_guard<GilReleased>(), "Reads a .npy file onto the host.");
}

}  // namespace

void bind_tensors(nb::module_& m) {
  for (const char* name :
       {"boolean", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64", "c64", "c128"}) {
    m.attr(name) = to_dtype(nb::str(name));
  }
  m.def("promote_types", promote_types, "a"_a, "b"_a, "The type that NumPy 2 gives to an op on these two.");
  bind_device(m);
  bind_tensor(m);
}

}  // namespace abreast::python
