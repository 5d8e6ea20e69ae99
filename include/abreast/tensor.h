#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "abreast/device.h"
#include "abreast/dtype.h"

namespace abreast {

namespace runtime {
struct TensorData;
}

/// Concrete values, on the host or a GPU. A Tensor is a cheap handle: copies share their memory.
///
/// A result on the GPU may still be being computed. Reading it waits, and throws any error that its call found.
class Tensor {
 public:
  /// Extents or strides, written with any integer types: {rows, 3}, or a vector.
  class Dims {
   public:
    struct Dim {
      template <std::integral T>
      Dim(T number) : value(static_cast<std::int64_t>(number)) {}  // NOLINT(google-explicit-constructor)
      std::int64_t value;
    };
    Dims() = default;
    Dims(std::initializer_list<Dim> dims) {
      for (const Dim dim : dims) values_.push_back(dim.value);
    }
    template <std::integral T>
    Dims(const std::vector<T>& dims) : values_(dims.begin(), dims.end()) {}  // NOLINT(google-explicit-constructor)

   private:
    friend class Tensor;
    std::vector<std::int64_t> values_;
  };

  /// No tensor at all. Only assignment and the test as a bool are allowed.
  Tensor() = default;
  /// A weak scalar, as in f(x, 3): it takes the type of the input that it is passed for.
  template <class T>
    requires std::is_arithmetic_v<T> || detail::ComplexNumber<T>
  Tensor(T value) : Tensor(weak(dtype_for<T>(), &value)) {}  // NOLINT(google-explicit-constructor)

  /// A scalar of T's own type.
  template <class T>
  static Tensor scalar(T value) {
    return copy_of(dtype_for<T>(), &value, 1, {});
  }
  /// A copy of `values` on the host, by rows.
  template <class T>
  static Tensor from(const std::vector<T>& values, Dims shape);
  template <class T>
  static Tensor from(const std::vector<T>& values) {
    return from(values, {values.size()});
  }
  template <class T>
  static Tensor from(std::initializer_list<T> values, Dims shape) {
    return copy_of(dtype_for<T>(), values.begin(), values.size(), std::move(shape));
  }
  template <class T>
  static Tensor from(std::initializer_list<T> values) {
    return from(values, {values.size()});
  }
  /// Dense, with its values unset.
  static Tensor empty(DType dtype, Dims shape, Device device = Device::cpu());
  static Tensor zeros(DType dtype, Dims shape, Device device = Device::cpu());
  /// The caller's own memory, with no copy. `data` points at the first element, and `strides` count elements (none
  /// means dense, by rows). `owner` is released when nothing uses the memory any more; without one, the memory must
  /// outlive the tensor and the calls that take it.
  static Tensor borrow(const void* data, DType dtype, Dims shape, Dims strides = {}, Device device = Device::cpu(),
                       std::shared_ptr<const void> owner = nullptr);

  explicit operator bool() const { return data_ != nullptr; }
  DType dtype() const;
  const std::vector<std::int64_t>& shape() const;
  /// In elements; they may be zero or negative.
  const std::vector<std::int64_t>& strides() const;
  int rank() const;
  /// The number of elements.
  std::int64_t size() const;
  /// Device::cpu() or a Device::cuda().
  Device device() const;
  /// Whether it is dense, by rows.
  bool is_contiguous() const;

  /// Waits until the values are there, and throws any error that was found in computing them.
  void wait() const;
  /// The address of the first element on its device, after wait().
  void* data() const;
  /// The values by rows. T must be the tensor's own type.
  template <class T>
  std::vector<T> to_vector() const;
  /// The value of a tensor with one element. T must be the tensor's own type.
  template <class T>
  T item() const {
    T value{};
    read(dtype_for<T>(), &value, 1);
    return value;
  }

  /// The tensor itself if it is there already, or else a copy.
  Tensor to(Device device) const;
  /// A dense copy on the same device.
  Tensor copy() const;

 private:
  friend struct runtime::TensorData;
  explicit Tensor(std::shared_ptr<const runtime::TensorData> data) : data_(std::move(data)) {}

  template <class T>
  static constexpr DType dtype_for();
  static Tensor weak(DType dtype, const void* value);
  static Tensor copy_of(DType dtype, const void* values, std::size_t count, Dims shape);
  void read(DType dtype, void* values, std::size_t count) const;

  std::shared_ptr<const runtime::TensorData> data_;
};

template <class T>
constexpr DType Tensor::dtype_for() {
  static_assert(std::is_arithmetic_v<T> ? sizeof(T) <= 8 : detail::ComplexNumber<T> && sizeof(T) <= 16,
                "an element is a bool, an integer, a float, a double, or a std::complex of either");
  if (detail::ComplexNumber<T>) return sizeof(T) == 8 ? c64 : c128;
  if (std::is_same_v<T, bool>) return boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? f32 : f64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? i8 : u8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? i16 : u16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? i32 : u32;
  return std::is_signed_v<T> ? i64 : u64;
}

template <class T>
Tensor Tensor::from(const std::vector<T>& values, Dims shape) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return copy_of(boolean, bytes.data(), bytes.size(), std::move(shape));
  } else {
    return copy_of(dtype_for<T>(), values.data(), values.size(), std::move(shape));
  }
}

template <class T>
std::vector<T> Tensor::to_vector() const {
  constexpr bool is_bool = std::is_same_v<T, bool>;
  std::vector<std::conditional_t<is_bool, std::uint8_t, T>> values(static_cast<std::size_t>(size()));
  read(dtype_for<T>(), values.data(), values.size());
  if constexpr (is_bool) {
    return {values.begin(), values.end()};
  } else {
    return values;
  }
}

}  // namespace abreast
