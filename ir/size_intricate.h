// Sizes that are too large to write out.
//
// The length of a slice mentions its operand's length more than once, so after many slices a size is a small graph of
// shared atoms that stands for a huge tree. An atom whose tree is past a limit is *intricate*. Every walk visits such
// an atom once, proofs do not look far into it, and messages leave out its arguments.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "ir/size.h"

namespace abreast::ir {

/// How deep minima, maxima and quotients may nest. Going deeper throws ShapeError.
inline constexpr int max_size_depth = 4096;

bool is_intricate(const Atom& atom);
/// Whether its minima, maxima and quotients together are past that limit.
bool is_intricate(const Size& size);

/// Size::substitute for any number of sizes, which does the work for each intricate atom once.
class SizeRewriter {
 public:
  using SymbolRule = std::function<std::optional<Size>(const Symbol&)>;
  /// Gives what stands for an intricate atom, whose arguments have been rewritten as `left` and `right`.
  using AtomRule = std::function<Size(const Atom& atom, const Size& left, const Size& right)>;

  explicit SizeRewriter(SymbolRule for_symbols) : for_symbols_(std::move(for_symbols)) {}
  explicit SizeRewriter(AtomRule for_intricate) : for_intricate_(std::move(for_intricate)) {}

  Size operator()(const Size& size) { return rewrite(size).value_or(size); }

 private:
  // These give nothing if nothing changes.
  std::optional<Size> rewrite(const Size& size);
  std::optional<Size> rewrite(const std::shared_ptr<const Atom>& atom);
  std::optional<Size> rebuild(const Atom& atom);

  SymbolRule for_symbols_;
  AtomRule for_intricate_;
  std::unordered_map<Size, std::optional<Size>> known_;
};

}  // namespace abreast::ir
