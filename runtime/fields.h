// The fields of a plain struct, as the compiler knows them.
#pragma once

#include <cstddef>
#include <type_traits>

namespace abreast::runtime {

/// Can initialise any field.
struct AnyField {
  template <class T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

/// A base counts as one.
template <class Struct, class... Counted>
constexpr std::size_t count_fields() {
  static_assert(std::is_aggregate_v<Struct>, "only a plain struct has fields that can be listed");
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
  if constexpr (requires { Struct{Counted()..., AnyField()}; }) {
#pragma GCC diagnostic pop
    return count_fields<Struct, Counted..., AnyField>();
  } else {
    return sizeof...(Counted);
  }
}

/// Calls `visit` with all the fields, in order.
template <class Struct, class Visit>
void visit_fields(Struct& value, const Visit& visit) {
  constexpr std::size_t count = count_fields<std::remove_const_t<Struct>>();
  if constexpr (count == 1) {
    auto& [a] = value;
    visit(a);
  } else if constexpr (count == 2) {
    auto& [a, b] = value;
    visit(a, b);
  } else if constexpr (count == 3) {
    auto& [a, b, c] = value;
    visit(a, b, c);
  } else if constexpr (count == 4) {
    auto& [a, b, c, d] = value;
    visit(a, b, c, d);
  } else if constexpr (count == 5) {
    auto& [a, b, c, d, e] = value;
    visit(a, b, c, d, e);
  } else if constexpr (count == 6) {
    auto& [a, b, c, d, e, f] = value;
    visit(a, b, c, d, e, f);
  } else if constexpr (count == 7) {
    auto& [a, b, c, d, e, f, g] = value;
    visit(a, b, c, d, e, f, g);
  } else if constexpr (count == 8) {
    auto& [a, b, c, d, e, f, g, h] = value;
    visit(a, b, c, d, e, f, g, h);
  } else if constexpr (count == 9) {
    auto& [a, b, c, d, e, f, g, h, i] = value;
    visit(a, b, c, d, e, f, g, h, i);
  } else if constexpr (count == 10) {
    auto& [a, b, c, d, e, f, g, h, i, j] = value;
    visit(a, b, c, d, e, f, g, h, i, j);
  } else if constexpr (count == 11) {
    auto& [a, b, c, d, e, f, g, h, i, j, k] = value;
    visit(a, b, c, d, e, f, g, h, i, j, k);
  } else if constexpr (count == 12) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l] = value;
    visit(a, b, c, d, e, f, g, h, i, j, k, l);
  } else if constexpr (count == 13) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m] = value;
    visit(a, b, c, d, e, f, g, h, i, j, k, l, m);
  } else if constexpr (count == 14) {
    auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = value;
    visit(a, b, c, d, e, f, g, h, i, j, k, l, m, n);
  } else {
    static_assert(std::is_empty_v<Struct>, "a struct with more fields needs another case here");
  }
}

}  // namespace abreast::runtime
