// Gives each buffer of a plan a place in one block of memory, so that following the plan allocates nothing.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "runtime/plan.h"

namespace abreast::codegen::standalone {

/// Its sizes are over the arguments' slots.
struct Workspace {
  /// The bytes of each part. Buffers that are never in use together share one.
  std::vector<ir::Size> parts;
  /// Where each buffer lies at first. A Move makes buffers of one size trade places.
  std::map<int, std::size_t> part_of;
  /// The part for the kernels' shared memory.
  std::size_t shared = 0;
  /// The buffers that are written straight to the caller's outputs, and have no part.
  std::set<int> direct;
};

/// The first `output_count` results go to the caller's memory. Nothing if a size depends on data.
std::optional<Workspace> lay_out(const runtime::Plan& plan, int argument_slots, std::size_t output_count);

/// The pairs {buffer, whose memory it takes} of a Move, with those that give the vacated buffers the displaced memory.
std::vector<std::pair<int, int>> trades_of(const runtime::command::Move& move);

ir::Size bytes_of(DType dtype, const ir::Shape& shape);

}  // namespace abreast::codegen::standalone
