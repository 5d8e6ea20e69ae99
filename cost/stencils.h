// How a stencil is cut into overlapping tiles that each run many steps, and what its steps then take.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/target.h"

namespace abreast::cost {

/// How far a step may reach along an axis, and the most nodes that it may have, since several steps are unrolled.
inline constexpr std::int64_t widest_reach = 17;
inline constexpr int most_stencil_nodes = 256;
/// The fewest steps that repay cutting the state into tiles and joining it again.
inline constexpr std::int64_t least_stencil_steps = 16;

/// The instructions that fetch an element of what differs from step to step, such as a history.
inline constexpr double gathered_each_step = 30;

struct Stencil {
  /// For each axis of the states.
  std::vector<double> extents;
  std::vector<std::int64_t> reach;
  /// Of one position: the bytes of all states, of the widest and of other tensors, and the instructions of a step.
  int bytes = 0, widest = 0, other_bytes = 0;
  double work = 0;
};

struct StencilTiles {
  /// For each axis: the length of a tile, and what it gives up at each edge.
  std::vector<std::int64_t> lengths, halos;
  /// A tile copies its state once for a round of steps, which are unrolled. One launch runs so many rounds.
  int round = 1;
  std::int64_t rounds = 1;
  double step_seconds = 0;
};

/// The fastest, if any fit on chip.
std::optional<StencilTiles> stencil_tiles(const ir::Target& target, const Stencil& stencil);
/// A step without tiles: launched across the device, or in one block.
double plain_stencil_seconds(const ir::Target& target, const Stencil& stencil, bool is_launched);

}  // namespace abreast::cost
