#include "codegen/plan/transposes.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <utility>

#include "codegen/kernel/dead_code.h"
#include "codegen/lower/room.h"

namespace abreast::codegen {
namespace {

using kernel::Code;

/// The accesses whose places are linear in the step's index.
struct Accesses {
  std::vector<Memory> all;
  /// Every step is sure to load these, and nothing writes them, so they may be loaded beforehand.
  std::vector<Memory> certain;
  int widest_element = 1;
};

/// The memory whose element at `index`, a list of symbols, is at that offset.
std::optional<Memory> as_strided(Memory memory, const Size& offset, const Index& index, const SizeFacts& facts) {
  memory.offset = offset;
  memory.strides.clear();
  for (const Size& position : index) {
    const auto next = [&](const ir::Symbol& symbol) {
      return Size(symbol) == position ? std::optional(position + 1) : std::nullopt;
    };
    memory.strides.push_back(offset.substitute(next) - offset);
    memory.offset = memory.offset - memory.strides.back() * position;
  }
  const auto is_known = [&](const Size& size) { return facts.on_host(size); };
  if (!is_known(memory.offset) || !std::ranges::all_of(memory.strides, is_known)) return std::nullopt;
  return memory;
}

Accesses find_accesses(Routing& routing, Surroundings& surroundings, const Shape& domain,
                       const std::function<void(Evaluator&, const Index&)>& step) {
  Builder b(routing.target(), routing.facts(), 1, i64);
  Group group(b, 1, cost::register_tile);
  Evaluator evaluator(group, routing.storage(), surroundings);
  Index index;
  for (const Size& extent : domain) index.push_back(b.position(b.block() + std::ssize(index), extent - 1));
  step(evaluator, index);
  const kernel::Built built = std::move(b).finish();

  const kernel::Kernel& kernel = built.kernel;
  const std::vector<Id> order = kernel::instructions_in_order(kernel);
  const bool may_exit = std::ranges::any_of(order, [&](Id id) { return kernel[id].code == Code::Exit; });
  Accesses accesses{{}, {}, group.profile().widest_element};
  for (const Id id : order) {
    if (kernel[id].code != Code::Load && kernel[id].code != Code::Store) continue;
    const int buffer = kernel[id].number;
    const auto memory = as_strided(built.buffers[buffer], built.offsets.at(id), index, routing.facts());
    if (!memory || memory->space != Memory::Space::Plan) continue;
    accesses.all.push_back(*memory);
    if (!may_exit && !kernel.buffers[buffer].written && std::ranges::count(kernel.body, id) > 0)
      accesses.certain.push_back(*memory);
  }
  return accesses;
}

bool lies_along(const Memory& access, std::size_t axis) {
  const auto is_at_most = [](const Size& stride, std::int64_t limit) {
    return stride.constant() && std::abs(stride.offset()) <= limit;
  };
  const std::vector<Size>& strides = access.strides;
  return strides[axis] != Size(0) && is_at_most(strides[axis], 1) && !is_at_most(strides.back(), cost::short_axis);
}

std::vector<Shape> join_axes(const Shape& domain, const std::vector<Memory>& accesses, SizeFacts& facts) {
  std::vector<Shape> axes;
  for (std::size_t k = 0; k < domain.size(); ++k) {
    const auto runs_on = [&](const Memory& access) {
      return facts.assumptions().equal(access.strides[k - 1], access.strides[k] * domain[k]);
    };
    if (k == 0 || !std::ranges::all_of(accesses, runs_on)) axes.emplace_back();
    axes.back().push_back(domain[k]);
  }
  return axes;
}

Shape extents_of(const std::vector<Shape>& axes) {
  Shape extents;
  for (const Shape& parts : axes) extents.push_back(ir::product(parts));
  return extents;
}

/// One block's tile, with the copies of what it stages.
class TileWalk {
 public:
  TileWalk(Group& group, const TransposedTiles& tiles, const Size& block)
      : b_(group.builder()),
        tiles_(tiles),
        tile_(tiles.tile),
        domain_(extents_of(tiles.axes)),
        height_(tile_.run * tile_.runs) {
    const Shape grid = tiles.grid();
    corner_ = unflatten(b_.position(block, ir::product(grid) - 1), grid);
    for (std::size_t k = 0; k < grid.size(); ++k) corner_[k] = b_.position(corner_[k], grid[k] - 1);
    corner_[tiles.axis] = corner_[tiles.axis] * height_;
    corner_.back() = corner_.back() * tile_.columns;
    // With an odd pitch, the threads along a row meet in no bank.
    for (const Memory& operand : tiles.staged) {
      copies_.push_back(group.reserve(operand.dtype, tile_.columns * (height_ + 1)));
      copies_.back().strides = {1, height_ + 1};
    }
  }

  void run(const Group::Visit& visit_step) {
    if (!copies_.empty()) stage();
    if (b_.threads() > tile_.columns) {
      const Place own = place_among(tile_.columns);
      b_.when(has_column(own.within), [&] { visit_run(own.set, own.within, visit_step); });
    } else {
      const auto each_run = [&](const Size& run) { visit_run(run, b_.thread(), visit_step); };
      b_.when(has_column(b_.thread()), [&] { b_.loop(tile_.runs, each_run, 1); });
    }
  }

 private:
  struct Place {
    Size set, within;
  };

  Size rows_left() const { return domain_[tiles_.axis] - corner_[tiles_.axis]; }
  Size columns_left() const { return domain_.back() - corner_.back(); }
  Id has_column(const Size& column) { return b_.is_less(column, columns_left()); }

  Index index_of(const Size& row, const Size& column) const {
    Index index = corner_;
    index[tiles_.axis] = index[tiles_.axis] + row;
    index.back() = index.back() + column;
    Index in_domain;
    for (std::size_t k = 0; k < index.size(); ++k) in_domain = join(in_domain, unflatten(index[k], tiles_.axes[k]));
    return in_domain;
  }

  /// This thread's, among sets of `width` neighbours.
  Place place_among(int width) {
    const Size set = b_.position(ir::floor_div(b_.thread(), width), (b_.threads() / width) - 1);
    return {set, b_.position(b_.thread() - set * width, width - 1)};
  }

  void visit_run(const Size& run, const Size& column, const Group::Visit& visit_step) {
    const Size first = run * tile_.run;
    const auto visit_row = [&](const Size& k) {
      const Index index = index_of(first + k, column);
      b_.redirect([&](const Memory& element) {
        for (std::size_t which = 0; which < copies_.size(); ++which) {
          const Memory staged = tiles_.staged[which].at(index);
          if (element.space == staged.space && element.buffer == staged.buffer && element.offset == staged.offset)
            return copies_[which].at(Index{first + k, column});
        }
        return element;
      });
      visit_step(index);
      b_.redirect(nullptr);
    };
    const auto whole_run = [&] {
      for (int k = 0; k < tile_.run; ++k) visit_row(k);
    };
    const auto last_run = [&] { b_.loop(ir::min(rows_left() - first, tile_.run), visit_row, 1); };
    b_.when(b_.is_less(first + tile_.run - 1, rows_left()), whole_run, last_run);
  }

  /// Here neighbouring threads take neighbouring rows.
  void stage() {
    const Place own = place_among(height_);
    const Size& row = own.within;
    b_.when(b_.is_less(row, rows_left()), [&] {
      for (std::size_t which = 0; which < copies_.size(); ++which) {
        for (int k = 0; k < tile_.run; ++k) {
          // Loads that are in no branch of their own can all be in flight at once.
          const Size column = own.set * tile_.run + k;
          const Id value = b_.load(tiles_.staged[which].at(index_of(row, ir::min(column, columns_left() - 1))));
          b_.store(copies_[which].at(Index{row, column}), value);
        }
      }
    });
    b_.barrier(b_.threads());
  }

  Builder& b_;
  const TransposedTiles& tiles_;
  const cost::TransposedTile& tile_;
  Shape domain_;
  int height_;
  Index corner_;
  std::vector<Memory> copies_;
};

}  // namespace

Shape TransposedTiles::grid() const {
  Shape tiles = extents_of(axes);
  tiles[axis] = ir::ceil_div(tiles[axis], std::int64_t{tile.run} * tile.runs);
  tiles.back() = ir::ceil_div(tiles.back(), tile.columns);
  return tiles;
}

void TransposedTiles::visit(Group& group, const Size& block, const Group::Visit& visit_step) const {
  TileWalk(group, *this, block).run(visit_step);
}

std::optional<TransposedTiles> find_transposed_tiles(Routing& routing, Surroundings& surroundings, const Shape& domain,
                                                     const std::function<void(Evaluator&, const Index&)>& step) {
  if (domain.size() < 2) return std::nullopt;
  SizeFacts& facts = routing.facts();
  const Accesses accesses = find_accesses(routing, surroundings, domain, step);
  const auto is_turned = [&](const Memory& access) {
    return std::ranges::any_of(std::views::iota(std::size_t{0}, domain.size() - 1),
                               [&](std::size_t axis) { return lies_along(access, axis); });
  };
  if (std::ranges::none_of(accesses.all, is_turned)) return std::nullopt;

  const std::vector<Shape> axes = join_axes(domain, accesses.all, facts);
  const auto extent = [&](const Shape& parts) { return static_cast<double>(room_for(facts, ir::product(parts))); };
  std::size_t covered = 0;
  for (std::size_t axis = 0; axis + 1 < axes.size(); ++axis) {
    covered += axes[axis].size();
    const auto is_transposed = [&](const Memory& access) { return lies_along(access, covered - 1); };
    if (std::ranges::none_of(accesses.all, is_transposed)) continue;
    const std::optional<cost::TransposedTile> tile =
        cost::transposed_tile(routing.target(), extent(axes[axis]), extent(axes.back()), accesses.widest_element);
    if (!tile) continue;
    TransposedTiles tiles{axes, axis, *tile};
    for (const Memory& access : accesses.certain) {
      if (is_transposed(access) && std::ssize(tiles.staged) < tile->most_staged) tiles.staged.push_back(access);
    }
    return tiles;
  }
  return std::nullopt;
}

}  // namespace abreast::codegen
