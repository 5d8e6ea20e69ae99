// The IR as text, which reads back to an equal program. docs/ir.md describes the format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "ir/graph.h"

namespace abreast::ir {

/// The most that `parse` reads.
inline constexpr std::size_t max_text_bytes = std::size_t{256} << 20U;

/// Bytes are quick to write, and tell programs apart as well, but do not read back.
enum class Constants : std::uint8_t { AsNumbers, AsBytes };

std::string print(const Program& program, Constants constants = Constants::AsNumbers);
/// Throws Error, with the line and column, for text that is malformed, ill-typed or of an unknown version.
Program parse(std::string_view text);

/// For messages, in the user's names: "f64[X.shape[0], 3]", "(X.shape[0], 3)", "X.shape[0] - 2".
std::string describe(const Type& type);
std::string describe(const Shape& shape);
std::string describe(const Size& size);

}  // namespace abreast::ir
