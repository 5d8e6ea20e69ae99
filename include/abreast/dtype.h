#pragma once

#include <concepts>
#include <cstdint>

namespace abreast {

/// The type of a tensor's elements. A c64 is a complex number of two f32, and a c128 one of two f64.
enum class DType : std::uint8_t { boolean, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, c64, c128 };

inline constexpr DType boolean = DType::boolean;
inline constexpr DType i8 = DType::i8;
inline constexpr DType i16 = DType::i16;
inline constexpr DType i32 = DType::i32;
inline constexpr DType i64 = DType::i64;
inline constexpr DType u8 = DType::u8;
inline constexpr DType u16 = DType::u16;
inline constexpr DType u32 = DType::u32;
inline constexpr DType u64 = DType::u64;
inline constexpr DType f32 = DType::f32;
inline constexpr DType f64 = DType::f64;
inline constexpr DType c64 = DType::c64;
inline constexpr DType c128 = DType::c128;

namespace detail {

/// std::complex<float> or std::complex<double>, without the cost of their header.
template <class T>
concept ComplexNumber = std::floating_point<typename T::value_type> && requires(const T& z) {
  z.real();
  z.imag();
};

}  // namespace detail

}  // namespace abreast
