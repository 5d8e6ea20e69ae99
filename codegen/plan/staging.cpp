#include "codegen/plan/staging.h"

#include <algorithm>
#include <map>
#include <set>

#include "codegen/kernel/dead_code.h"

namespace abreast::codegen {
namespace {

using kernel::Code;

/// What the accesses to one buffer have in common.
struct Usage {
  std::optional<std::pair<Size, std::int64_t>> base_and_pitch;
  std::int64_t lowest = INT64_MAX, highest = INT64_MIN;
  std::set<std::int64_t> stored;
  bool is_loaded = false;
  bool is_regular = true;
  /// Each access keeps to one column.
  bool moves_by_records = true;
};

class UsageFinder {
 public:
  UsageFinder(const kernel::Built& built, Size step, const SizeFacts& facts)
      : built_(built), step_(std::move(step)), facts_(facts) {}

  std::map<int, Usage> usages;

  /// Only an access that is sure to happen shows that its whole range exists. The outermost If is the step's own guard.
  void visit(const kernel::Body& body, bool is_certain, bool is_outermost) {
    for (const Id id : body) {
      const kernel::Instruction& instruction = built_.kernel[id];
      if (instruction.code == Code::Load || instruction.code == Code::Store || instruction.code == Code::Accumulate) {
        Usage& usage = usages[instruction.number];
        usage.is_regular = usage.is_regular && is_certain && instruction.code != Code::Accumulate && add(usage, id);
      }
      const bool has_fixed_trips =
          instruction.code == Code::For && built_.kernel[instruction.operands[1]].code == Code::Constant;
      visit(instruction.body, is_certain && (has_fixed_trips || (is_outermost && instruction.code == Code::If)), false);
      visit(instruction.otherwise, false, false);
    }
  }

 private:
  bool add(Usage& usage, Id access) const {
    const Size offset = built_.offsets.at(access);
    Size base = 0;
    Size inside = offset.offset();
    std::int64_t pitch = 0;
    for (const ir::Term& term : offset.terms()) {
      const Size unit(ir::Term{1, term.factors});
      if (unit == step_) {
        pitch = term.coefficient;
      } else {
        Size& part = facts_.on_host(unit) ? base : inside;
        part = part + Size(term);
      }
    }
    const ir::Bounds range = facts_.bounds(inside);
    const auto lowest = range.lower ? range.lower->constant() : std::nullopt;
    const auto highest = range.upper ? range.upper->constant() : std::nullopt;
    const auto is_counter = [](const ir::Term& term) {
      return term.factors.size() == 1 && term.factors[0]->kind == ir::Atom::Kind::Symbol;
    };
    if (!lowest || !highest || !std::ranges::all_of(inside.terms(), is_counter)) return false;

    for (const ir::Term& term : inside.terms()) usage.moves_by_records &= pitch != 0 && term.coefficient % pitch == 0;
    usage.lowest = std::min(usage.lowest, *lowest);
    usage.highest = std::max(usage.highest, *highest);
    if (built_.kernel[access].code == Code::Load) usage.is_loaded = true;
    if (built_.kernel[access].code == Code::Store && *lowest == *highest) usage.stored.insert(*lowest);
    if (!usage.base_and_pitch) usage.base_and_pitch = {base, pitch};
    return *usage.base_and_pitch == std::pair(base, pitch);
  }

  const kernel::Built& built_;
  Size step_;
  const SizeFacts& facts_;
};

/// The elements to leave between records, so that threads which read the same part of their own meet in no bank.
std::int64_t padding(const StagedWindow& window) {
  const std::int64_t in_vector = 16 / ir::byte_width(window.memory.dtype);
  const std::int64_t unit = window.pitch % in_vector == 0 ? in_vector : 1;
  return window.pitch / unit % 2 == 0 ? unit : 0;
}

std::int64_t records_of(const StagedWindow& window, int threads) {
  return threads + ((window.length - 1) / window.pitch);
}

Memory staged_element(const Builder& b, const StagedWindow& window, Memory copy, const Size& position) {
  const Size record = ir::floor_div(position, window.pitch);
  copy.offset = copy.offset + (b.target().is_gpu()
                                   ? position + record * padding(window)
                                   : record + (position - record * window.pitch) * records_of(window, b.threads()));
  return copy;
}

/// Copies the windows of `steps` steps from `first`. A GPU's threads take neighbouring elements, and a SIMD lane takes
/// a record.
void transfer(Builder& b, const StagedWindow& window, const Memory& copy, const Size& first, const Size& steps) {
  const std::int64_t unit = b.target().is_gpu() ? 1 : window.pitch;
  const int run = cost::staging_run(b.target(), window.pitch);
  const auto copy_units = [&](const std::vector<Size>& units) {
    for (const Size& which : units) {
      for (std::int64_t k = 0; k < unit; ++k) {
        const Memory outside = window.memory.at(Index{first * window.pitch + which * unit + k});
        const Memory inside = staged_element(b, window, copy, which * unit + k);
        b.store(window.is_written ? outside : inside, b.load(window.is_written ? inside : outside));
      }
    }
  };
  Group(b, b.threads(), 1).spread(ir::floor_div((steps - 1) * window.pitch + window.length, unit), run, copy_units);
}

}  // namespace

std::vector<StagedWindow> find_staged_windows(const kernel::Built& built, const Size& step, const ir::Target& target,
                                              const SizeFacts& facts) {
  const auto may_skip_accesses = [&](Id id) {
    return built.kernel[id].code == Code::Exit || built.kernel[id].code == Code::Break;
  };
  if (std::ranges::any_of(kernel::instructions_in_order(built.kernel), may_skip_accesses)) return {};
  UsageFinder finder(built, step, facts);
  finder.visit(built.kernel.body, true, true);
  std::vector<StagedWindow> windows;
  std::int64_t bytes_a_warp = 0;
  for (const auto& [buffer, usage] : finder.usages) {
    if (!usage.is_regular || !usage.base_and_pitch || built.buffers[buffer].space != Memory::Space::Plan) continue;
    StagedWindow window{built.buffers[buffer], usage.base_and_pitch->second, usage.highest - usage.lowest + 1,
                        built.kernel.buffers[buffer].written};
    window.memory.offset = usage.base_and_pitch->first + usage.lowest;
    window.memory.strides = {1};
    const bool fills_record =
        !usage.is_loaded && window.length == window.pitch && std::ssize(usage.stored) == window.pitch;
    const std::int64_t width = ir::byte_width(window.memory.dtype);
    const std::int64_t bytes = ((cost::warp * window.pitch) + window.length) * width;
    if ((window.is_written && !fills_record) || (!target.is_gpu() && !usage.moves_by_records) ||
        !cost::stages(target, window.pitch, window.length, static_cast<int>(width), bytes_a_warp + bytes))
      continue;
    bytes_a_warp += bytes;
    windows.push_back(std::move(window));
  }
  return windows;
}

void with_staging(Group& group, const std::vector<StagedWindow>& windows, const Size& first, const Size& count,
                  const std::function<void(const std::function<void(const Size&)>&)>& steps) {
  Builder& b = group.builder();
  std::vector<Memory> copies;
  for (const StagedWindow& window : windows) {
    copies.push_back(
        group.reserve(window.memory.dtype, records_of(window, b.threads()) * (window.pitch + padding(window))));
  }
  const auto transfer_all = [&](bool outwards) {
    for (std::size_t k = 0; k < windows.size(); ++k) {
      if (windows[k].is_written == outwards)
        transfer(b, windows[k], copies[k], first, ir::min(count - first, b.threads()));
    }
  };

  transfer_all(false);
  b.barrier(b.threads());
  steps([&](const Size& step) {
    b.redirect([&, step](const Memory& memory) {
      for (std::size_t k = 0; k < windows.size(); ++k) {
        const StagedWindow& window = windows[k];
        if (memory.space != Memory::Space::Plan || memory.buffer != window.memory.buffer) continue;
        return staged_element(b, window, copies[k],
                              memory.offset - window.memory.offset + (b.thread() - step) * window.pitch);
      }
      return memory;
    });
  });
  b.redirect(nullptr);
  b.barrier(b.threads());
  transfer_all(true);
}

}  // namespace abreast::codegen
