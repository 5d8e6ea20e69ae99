#include "codegen/standalone/workspace.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <limits>

#include "ir/failure.h"

namespace abreast::codegen::standalone {
namespace {

namespace command = runtime::command;
using ir::Size;

/// What the commands do with each buffer. Time is counted in commands, and stands still within a loop.
class Usage {
 public:
  struct Use {
    std::size_t first = std::numeric_limits<std::size_t>::max(), last = 0;
    Size bytes = 0;
    int allocations = 0;
    bool is_moved = false;
  };

  Usage(const runtime::Plan& plan, int argument_slots)
      : uses(plan.buffer_count), kin(plan.buffer_count), argument_slots_(argument_slots) {
    follow(plan.commands);
    for (const runtime::Plan::Output& output : plan.outputs) {
      touch(output.buffer);
      const auto is_known = [&](const Size& extent) { return bound(extent) == extent; };
      is_bounded = is_bounded && std::ranges::all_of(output.shape, is_known);
    }
  }

  std::vector<Use> uses;
  /// Buffers that hand memory to one another.
  boost::disjoint_sets_with_storage<> kin;
  Size shared_bytes = 0;
  bool is_bounded = true;

 private:
  void follow(const runtime::Commands& commands) {
    for (const runtime::Command& command : commands) {
      std::visit([this](const auto& action) { note(action); }, command.action);
      if (loop_depth_ == 0) ++now_;
    }
  }

  void touch(int buffer) {
    uses[buffer].first = std::min(uses[buffer].first, now_);
    uses[buffer].last = now_;
  }

  /// The most that it can be, over the arguments' slots.
  Size bound(const Size& size) {
    const auto range_of = [&](const ir::Symbol& slot) -> std::optional<ir::Bounds> {
      if (std::cmp_less(slot.id, argument_slots_)) return std::nullopt;
      const auto known = ranges_.find(slot.id);
      return known != ranges_.end() ? known->second : ir::Bounds{};
    };
    const std::optional<Size> upper = ir::bounds(size, range_of).upper;
    is_bounded = is_bounded && upper;
    return upper.value_or(0);
  }

  void note(const command::Allocate& allocate) {
    touch(allocate.buffer);
    ir::Shape room;
    for (const Size& extent : allocate.shape) room.push_back(bound(extent));
    Use& use = uses[allocate.buffer];
    const Size bytes = bytes_of(allocate.dtype, room);
    use.bytes = use.allocations++ == 0 ? bytes : ir::max(use.bytes, bytes);
  }

  void note(const command::Move& move) {
    for (std::size_t k = 0; k < move.from.size(); ++k) {
      kin.union_set(move.from[k], move.to[k]);
      for (const int buffer : {move.from[k], move.to[k]}) {
        touch(buffer);
        uses[buffer].is_moved = true;
      }
    }
  }

  void note(const command::Launch& launch) {
    for (const int buffer : launch.buffers) touch(buffer);
    shared_bytes = ir::max(shared_bytes, bound(launch.shared_bytes));
  }

  void note(const command::Loop& loop) {
    ranges_[loop.index_slot] = {Size(0), loop.trips};
    ++loop_depth_;
    follow(loop.body);
    --loop_depth_;
  }

  void note(const command::Branch& branch) {
    follow(branch.if_nonzero);
    follow(branch.if_zero);
  }

  void note(const command::ReadBack& read) { touch(read.buffer); }
  void note(const command::Release& /*release*/) {}
  void note(const command::Check& /*check*/) {}
  void note(const command::SetSlot& /*set*/) {}
  template <class LibraryCall>
  void note(const LibraryCall& /*call*/) {
    ir::bug("a plan for a bare target calls a library");
  }

  int argument_slots_;
  std::map<std::uint64_t, ir::Bounds> ranges_;
  std::size_t now_ = 0;
  int loop_depth_ = 0;
};

/// Buffers that trade places, and so are of one size and in use for as long as any of them is.
struct Family {
  std::vector<int> buffers;
  Usage::Use use;
};

std::vector<Family> families_by_birth(Usage& usage, const std::set<int>& direct) {
  std::map<std::size_t, Family> by_root;
  for (int buffer = 0; const Usage::Use& use : usage.uses) {
    if ((use.allocations > 0 || use.is_moved) && !direct.contains(buffer)) {
      Family& family = by_root[usage.kin.find_set(buffer)];
      family.buffers.push_back(buffer);
      family.use = {std::min(family.use.first, use.first), std::max(family.use.last, use.last),
                    ir::max(family.use.bytes, use.bytes)};
    }
    ++buffer;
  }
  std::vector<Family> families;
  for (auto& [root, family] : by_root) families.push_back(std::move(family));
  std::ranges::stable_sort(families, {}, [](const Family& family) { return family.use.first; });
  return families;
}

}  // namespace

Size bytes_of(DType dtype, const ir::Shape& shape) { return ir::product(shape) * ir::byte_width(dtype); }

std::optional<Workspace> lay_out(const runtime::Plan& plan, int argument_slots, std::size_t output_count) {
  Usage usage(plan, argument_slots);
  if (!usage.is_bounded) return std::nullopt;
  Workspace workspace;
  for (const runtime::Plan::Output& output : std::span(plan.outputs).first(output_count)) {
    const Usage::Use& use = usage.uses[output.buffer];
    if (!use.is_moved && use.bytes == bytes_of(output.dtype, output.shape)) workspace.direct.insert(output.buffer);
  }

  std::vector<std::size_t> busy_until;
  for (const Family& family : families_by_birth(usage, workspace.direct)) {
    for (const int buffer : family.buffers) {
      const auto is_free = [&](std::size_t last) { return last < family.use.first; };
      const std::size_t part = std::ranges::find_if(busy_until, is_free) - busy_until.begin();
      busy_until.resize(std::max(busy_until.size(), part + 1));
      workspace.parts.resize(busy_until.size());
      busy_until[part] = family.use.last;
      workspace.parts[part] = ir::max(workspace.parts[part], family.use.bytes);
      workspace.part_of[buffer] = part;
    }
  }
  workspace.shared = workspace.parts.size();
  workspace.parts.push_back(usage.shared_bytes);
  return workspace;
}

std::vector<std::pair<int, int>> trades_of(const command::Move& move) {
  std::map<int, int> next;
  std::vector<std::pair<int, int>> trades;
  for (std::size_t k = 0; k < move.from.size(); ++k) {
    next[move.from[k]] = move.to[k];
    trades.emplace_back(move.to[k], move.from[k]);
  }
  for (const int vacated : move.from) {
    if (std::ranges::count(move.to, vacated) > 0) continue;
    int displaced = vacated;
    while (next.contains(displaced)) displaced = next[displaced];
    trades.emplace_back(vacated, displaced);
  }
  return trades;
}

}  // namespace abreast::codegen::standalone
