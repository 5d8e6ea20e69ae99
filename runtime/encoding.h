// Plain data as bytes, for the same build of the library to read back.
//
// A struct's fields are found by the compiler, so one that gains a field needs no change here, and a type that cannot
// be encoded does not build.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ir/size.h"
#include "runtime/fields.h"

namespace abreast::runtime {

template <class T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class Encoder {
 public:
  template <class T>
  void put(const T& value) {
    if constexpr (Number<T>) {
      put_bytes(&value, sizeof value);
    } else if constexpr (std::ranges::sized_range<T>) {
      put(std::ranges::size(value));
      if constexpr (std::ranges::contiguous_range<T> && Number<std::ranges::range_value_t<T>>) {
        put_bytes(value.data(), value.size() * sizeof *value.data());
      } else {
        for (const auto& item : value) put(item);
      }
    } else {
      visit_fields(value, [&](const auto&... fields) { (put(fields), ...); });
    }
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class T>
  void put(const std::shared_ptr<const T>& value) {
    put(value != nullptr);
    if (value) put(*value);
  }
  template <class... Ts>
  void put(const std::variant<Ts...>& value) {
    put(value.index());
    std::visit([this](const auto& held) { this->put(held); }, value);
  }
  /// Its symbols lose their owners, as those of a plan have none.
  void put(const ir::Size& size);

  std::string bytes() && { return std::move(bytes_); }

 private:
  void put_bytes(const void* data, std::size_t count);
  void put_atom(const std::shared_ptr<const ir::Atom>& atom);

  std::string bytes_;
  /// An atom is written once, since a size written out as a tree can be huge.
  std::unordered_map<ir::Size, std::size_t> atom_numbers_;
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : bytes_(bytes) {}

  template <class T>
  T take() {
    T value = {};
    get(value);
    return value;
  }

 private:
  template <class T>
  void get(T& value) {
    if constexpr (Number<T>) {
      get_bytes(&value, sizeof value);
    } else if constexpr (std::ranges::sized_range<T>) {
      value.resize(take<std::size_t>());
      if constexpr (std::ranges::contiguous_range<T> && Number<std::ranges::range_value_t<T>>) {
        get_bytes(value.data(), value.size() * sizeof *value.data());
      } else {
        for (auto& item : value) get(item);
      }
    } else {
      visit_fields(value, [&](auto&... fields) { (get(fields), ...); });
    }
  }
  template <class T>
  void get(std::optional<T>& value) {
    value = take<bool>() ? std::optional(take<T>()) : std::nullopt;
  }
  template <class T>
  void get(std::shared_ptr<const T>& value) {
    value = take<bool>() ? std::make_shared<const T>(take<T>()) : nullptr;
  }
  template <class... Ts>
  void get(std::variant<Ts...>& value) {
    auto remaining = take<std::size_t>();
    ((remaining-- == 0 ? get(value.template emplace<Ts>()) : void()), ...);
  }
  void get(ir::Size& size);

  void get_bytes(void* data, std::size_t count);
  ir::Size take_atom();

  std::string_view bytes_;
  std::vector<ir::Size> atoms_;
};

template <class... Ts>
std::string encode(const Ts&... values) {
  Encoder encoder;
  (encoder.put(values), ...);
  return std::move(encoder).bytes();
}

/// The bytes are trusted to be what `encode` made of a T.
template <class T>
T decode(std::string_view bytes) {
  return Decoder(bytes).take<T>();
}

}  // namespace abreast::runtime
