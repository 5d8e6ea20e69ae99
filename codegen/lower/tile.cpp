// Where a group's tiles live, and how their elements are reached.
#include <algorithm>
#include <limits>
#include <utility>

#include "codegen/lower/group.h"
#include "cost/model.h"
#include "cost/products.h"

namespace abreast::codegen {
namespace {

constexpr std::int64_t alignment = 16;

/// Visits each register that the index may mean, with the condition under which it does. A run-time index becomes
/// selects, because indexing an array would send it to local memory.
void for_candidates(Builder& builder, const Tile& tile, const Index& index,
                    const std::function<void(std::size_t place, Id condition)>& visit) {
  const std::function<void(std::size_t, std::int64_t, Id)> descend = [&](std::size_t axis, std::int64_t place,
                                                                         Id so_far) {
    if (axis == index.size()) {
      visit(static_cast<std::size_t>(place), so_far);
      return;
    }
    const std::int64_t extent = tile.shape[axis].offset();
    const std::optional<std::int64_t> known = index[axis].constant();
    for (std::int64_t k = std::max<std::int64_t>(known.value_or(0), 0); k < extent && k <= known.value_or(k); ++k) {
      const Id matches = builder.is_equal(index[axis], k);
      if (builder.constant_of(matches) != ir::Literal())
        descend(axis + 1, (place * extent) + k, builder.both(so_far, matches));
    }
  };
  descend(0, 0, builder.constant(boolean, 1));
}

/// The extent, or the constant that it is the lesser of, as the length of a chunk is.
std::optional<std::int64_t> constant_bound(const Size& extent) {
  if (extent.terms().empty()) return extent.offset();
  const ir::Term& term = extent.terms()[0];
  if (extent.terms().size() > 1 || term.coefficient != 1 || term.factors.size() > 1) return std::nullopt;
  const ir::Atom& atom = *term.factors[0];
  const auto bound = atom.left.constant() ? atom.left.constant() : atom.right.constant();
  return atom.kind == ir::Atom::Kind::Min && bound ? std::optional(*bound + extent.offset()) : std::nullopt;
}

std::optional<std::int64_t> constant_bound(const Shape& shape) {
  std::int64_t count = 1;
  for (const Size& extent : shape) {
    const std::optional<std::int64_t> bound = constant_bound(extent);
    if (!bound) return std::nullopt;
    count *= *bound;
  }
  return count;
}

}  // namespace

Tile Tile::at(const Index& leading) const {
  if (!memory) ir::bug("a part of a tile in registers");
  return in_memory(memory->at(leading), {shape.begin() + std::ssize(leading), shape.end()});
}

Tile Tile::view(std::span<const ir::AxisMap> axes, Shape window) const {
  if (!memory) ir::bug("a view of a tile in registers");
  const Memory part = memory->view(axes, static_cast<int>(window.size()));
  return in_memory(part, std::move(window));
}

bool Group::fits_registers(const Shape& shape, double cost) const {
  const std::optional<std::int64_t> count = ir::product(shape).constant();
  if (!count || !constant_shape(shape)) return false;
  return *count <= 1 || (*count <= register_limit_ && cost::unrolls_tile(*count, cost));
}

void Group::with_register_limit(std::int64_t limit, const Builder::Action& action) {
  const std::int64_t before = std::exchange(register_limit_, limit);
  action();
  register_limit_ = before;
}

Tile Group::in_registers(DType dtype, const Shape& shape) {
  const std::int64_t count = ir::product(shape).offset();
  profile_.largest_in_registers = std::max(profile_.largest_in_registers, count);
  return {dtype, shape, std::vector<Id>(count, builder_.constant(dtype, 0))};
}

Memory Group::reserve(DType dtype, const Size& count_for_block) {
  const std::int64_t width = ir::byte_width(dtype);
  const Size bytes = ir::ceil_div(count_for_block * width, 4 * alignment) * (4 * alignment);
  const std::optional<std::int64_t> total = (scratch_.shared_bytes + bytes).constant();
  const ir::Target& target = builder_.target();
  // Even one block on a multiprocessor beats scratch memory, if it has several warps for one step.
  const std::int64_t budget = lanes_ > cost::warp ? target.shared_bytes : cost::shared_budget(target);
  const auto fits = [&] {
    if (spare_bytes_) return builder_.facts().at_most(scratch_.shared_bytes + bytes, cost::factor_budget(target));
    // A tile leaves as much as it takes, for the smaller ones after it, which tend to be used more.
    if (layout_.crowd > 0) return total && *total + bytes.offset() <= cost::shared_budget(target, layout_.crowd);
    return total && *total <= budget;
  };
  if (!target.is_gpu() || fits()) {
    const Size offset = ir::floor_div(scratch_.shared_bytes, width);
    scratch_.shared_bytes = scratch_.shared_bytes + bytes;
    return {.space = Memory::Space::Shared, .dtype = dtype, .offset = offset};
  }
  const Size count = ir::floor_div(bytes, width);
  scratch_.arrays.push_back({dtype, count});
  return {.space = Memory::Space::Scratch,
          .buffer = static_cast<int>(scratch_.arrays.size() - 1),
          .dtype = dtype,
          .offset = builder_.block() * count};
}

// Rows that are an odd number of wide accesses long begin in different banks, or in different sets of a cache.
std::optional<Shape> Group::room_for(DType dtype, const Shape& shape) {
  Shape room;
  for (const Size& extent : shape) {
    const std::optional<Size> bound = builder_.facts().host_bound(extent);
    if (!bound) return std::nullopt;
    const std::optional<std::int64_t> fixed = holds_factors() ? constant_bound(extent) : std::nullopt;
    room.push_back(ir::max(fixed ? *fixed : *bound, 0));
  }
  if (holds_factors() && room.size() > 1 && room.back() != Size(1)) {
    const int width = cost::access_width(builder_.target(), dtype);
    room.back() = (ir::floor_div(ir::ceil_div(room.back(), width), 2) * 2 + 1) * width;
  }
  return room;
}

std::optional<Tile> Group::in_spare_room(DType dtype, const Shape& shape) {
  const std::optional<Shape> room = room_for(dtype, shape);
  if (!room || !spare_bytes_) return std::nullopt;
  const Size bytes = ir::product(*room) * ir::byte_width(dtype) + 4 * alignment;
  if (!builder_.facts().at_most(bytes, *spare_bytes_)) return std::nullopt;
  spare_bytes_ = *spare_bytes_ - bytes;
  return in_memory(dtype, shape);
}

Tile Group::in_memory(DType dtype, const Shape& shape, bool padded) {
  std::optional<Shape> bounded = room_for(dtype, shape);
  if (!bounded) ir::bug("a tile of unbounded size");
  Shape& room = *bounded;
  if (const auto count = ir::product(shape).constant())
    profile_.largest_in_memory = std::max(profile_.largest_in_memory, *count);
  if (padded && lanes_ > 1 && builder_.target().is_gpu()) room.back() = ir::floor_div(room.back(), 2) * 2 + 1;

  const int threads = builder_.threads();
  const Size count = ir::product(room);
  // Tiles that each thread has to itself are interleaved, so that threads which read one element read one line.
  const bool interleaved = lanes_ == 1;
  const Size pitch = interleaved ? count : ir::ceil_div(count, 4) * 4;
  Memory memory = reserve(dtype, pitch * (threads / lanes_));
  memory.offset = memory.offset + (interleaved ? builder_.thread() : place_ * pitch);
  memory.strides = dense_strides(room);
  if (interleaved) {
    for (Size& stride : memory.strides) stride = stride * threads;
  }
  return Tile::in_memory(memory, shape);
}

Tile Group::allocate(DType dtype, const Shape& shape, double cost) {
  return fits_registers(shape, cost) ? in_registers(dtype, shape) : in_memory(dtype, shape);
}

Id Group::load(const Memory& memory, const Index& index) {
  const Memory element = memory.at(index);
  profile_access(element);
  return builder_.load(element);
}

void Group::store(const Memory& memory, const Index& index, Id value) {
  const Memory element = memory.at(index);
  profile_access(element);
  builder_.store(element, value);
}

Id Group::get(const Tile& tile, const Index& index) {
  std::optional<Id> value;
  if (tile.memory) {
    value = load(*tile.memory, index);
  } else {
    profile_walk(tile, index);
    for_candidates(builder_, tile, index, [&](std::size_t place, Id condition) {
      value = value ? builder_.select(condition, tile.registers[place], *value) : tile.registers[place];
    });
  }
  if (!value) return builder_.constant(tile.dtype, 0);
  if (!tile.failed) return *value;
  return builder_.select(*tile.failed, builder_.constant(tile.dtype, std::numeric_limits<double>::quiet_NaN()), *value);
}

void Group::set(Tile& tile, const Index& index, Id value) {
  if (tile.memory) {
    store(*tile.memory, index, value);
    return;
  }
  for_candidates(builder_, tile, index, [&](std::size_t place, Id condition) {
    tile.registers[place] = builder_.select(condition, value, tile.registers[place]);
  });
}

// Lanes past the end read the last run again, which keeps every load out of branches.
void Group::fill_in_batches(Tile& tile, const Element& element) {
  SizeFacts& facts = builder_.facts();
  const Size count = ir::product(tile.shape), lane = lane_;
  const std::int64_t lanes = lanes_;
  const std::optional<std::int64_t> most = constant_bound(tile.shape);
  const auto [run, rounds] = cost::copy_batch(builder_.target(), tile.dtype,
                                              most ? static_cast<double>(*most) : facts.magnitude(count), lanes_);
  const Size runs = ir::floor_div(count, run);
  // One division serves a run that cannot cross the end of a row.
  const bool is_in_row = ir::mod(tile.shape.back(), run) == Size(0);

  const auto fill_batch = [&, run = run, rounds = rounds](const Size& batch) {
    const auto number_in = [&](std::int64_t round) { return (batch * rounds + round) * lanes + lane; };
    std::vector<std::pair<Index, Id>> values;
    for (std::int64_t round = 0; round < rounds; ++round) {
      Size number = number_in(round);
      if (!facts.provably_nonnegative(runs - 1 - number))
        number = builder_.position(ir::min(number, runs - 1), runs - 1);
      for (int k = 0; k < run; ++k) {
        Index index = unflatten(number * run + (is_in_row ? 0 : k), tile.shape);
        if (is_in_row) index.back() = index.back() + k;
        values.emplace_back(index, element(index));
      }
    }
    for (std::int64_t round = 0; round < rounds; ++round) {
      builder_.when(builder_.is_less(number_in(round), runs), [&] {
        for (const auto& [index, value] : std::span(values).subspan(round * run, run)) set(tile, index, value);
      });
    }
  };
  apart([&] {
    const Size batches = ir::ceil_div(runs, rounds * lanes);
    batches == Size(1) ? fill_batch(0) : builder_.loop(batches, fill_batch, 1);
    builder_.when(builder_.is_less(runs * run + lane, count), [&] {
      const Index index = unflatten(builder_.position(runs * run + lane, count - 1), tile.shape);
      set(tile, index, element(index));
    });
  });
}

void Group::fill(Tile& tile, const Element& element, double cost) {
  if (!tile.memory) {
    unroll(tile.shape, [&](const Index& index) { set(tile, index, element(index)); });
    return;
  }
  // Another lane may still be reading what an earlier step of a loop left here.
  const bool is_reused = tile.memory->space != Memory::Space::Plan;
  if (fits_registers(tile.shape, cost)) {
    Tile values = in_registers(tile.dtype, tile.shape);
    fill(values, element, cost);
    if (is_reused) barrier();
    on_first_lane([&] { unroll(tile.shape, [&](const Index& index) { set(tile, index, get(values, index)); }); });
  } else {
    if (is_reused) barrier();
    // With no store between them, neighbouring elements share their loads, and both become wide.
    const auto fill_run = [&](std::span<const Index> run) {
      std::vector<Id> values;
      for (const Index& index : run) values.push_back(element(index));
      for (std::size_t k = 0; k < run.size(); ++k) set(tile, run[k], values[k]);
    };
    const bool only_waits = holds_factors() && builder_.target().is_gpu() && cost <= cost::recompute;
    only_waits ? fill_in_batches(tile, element) : for_each_run(tile.shape, fill_run, cost);
  }
  barrier();
}

Carried::Carried(Group& group, const Tile& initial) : group_(group), home_(initial) {
  for (Id& value : home_.registers) value = group.builder().variable(value);
}

Tile Carried::current() {
  Tile tile = home_;
  for (Id& value : tile.registers) value = group_.builder().read(value);
  return tile;
}

void Carried::assign(const Tile& next) {
  if (in_memory()) {
    group_.fill(home_, [&](const Index& index) { return group_.get(next, index); });
    return;
  }
  for (std::size_t k = 0; k < home_.registers.size(); ++k)
    group_.builder().assign(home_.registers[k], next.registers[k]);
}

}  // namespace abreast::codegen
