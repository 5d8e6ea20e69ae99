// Applies ops to a chunk of one long axis at a time, as far back as nothing else needs their results. The rows are
// then read from memory once, and nothing long is stored on the way.
#pragma once

#include <map>
#include <optional>
#include <unordered_set>
#include <vector>

#include "codegen/plan/routing.h"
#include "codegen/typical_sizes.h"
#include "cost/tiling.h"

namespace abreast::codegen {

/// A value along one of its axes. They are ordered so that each comes after those that it reads.
struct Rows {
  ir::Value value;
  int axis = 0;

  bool operator<(const Rows& other) const;
};

class RowChunks {
 public:
  /// The `wanted` rows are those that the `readers` need, or are their results. Their axes have one length.
  RowChunks(Routing& routing, const ir::Scope& scope, std::span<const ir::NodePtr> readers, std::vector<Rows> wanted);

  /// Whether a chunk computes these rows, and whether it needs any that the other's does.
  bool computes(const Rows& rows) const;
  bool overlaps(const RowChunks& other) const;
  /// Nothing, if a size depends on data.
  std::optional<cost::Tileable> measure();
  /// The part of each that chunk `number` has. The last may have fewer than `chunk` rows.
  std::map<Rows, ir::Value> parts(const Size& number, std::int64_t chunk);

 private:
  double row_of(const Rows& rows);
  /// Whether several ops read the rows, and are better off with a copy.
  bool is_copied(const Rows& rows);

  Routing& routing_;
  const ir::Scope& scope_;
  Size length_;
  /// The value whose rows are wanted for themselves, if any.
  ir::Value result_;
  TypicalSizes typical_;
  /// For the rows that a chunk needs: the axes of the operands that it computes them from, or none if it reads them.
  std::map<Rows, std::vector<int>> terms_;
  std::map<Rows, int> readers_;
};

/// Whether the host knows the shape before anything runs.
bool is_known_shape(const Shape& shape, const SizeFacts& facts);
/// How a factor of a product lies, if what it views lies by rows.
cost::FactorLayout::Run run_of_factor(const ir::Node& product, std::size_t position);
/// Those that a node takes outside a tiled product.
Size instructions_of(const ir::Node& node);

}  // namespace abreast::codegen
