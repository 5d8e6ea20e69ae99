// Each body is scanned for runs: accesses to one buffer whose offsets differ by constants, with nothing between them
// that their order matters to. A wide load stands where the first of its loads did, and a wide store where the last
// of its stores did.
#include "codegen/kernel/merge_accesses.h"

#include <algorithm>
#include <map>
#include <utility>

#include "codegen/kernel/dead_code.h"

namespace abreast::codegen::kernel {
namespace {

constexpr std::int64_t widest_cpu_access = 64;

struct Run {
  Code code = Code::Load;
  int buffer = 0;
  Size base;
  /// By the constant part of the offset.
  std::map<std::int64_t, Id> accesses;
};

class Merger {
 public:
  Merger(Built& built, const ir::Target& target, SizeFacts& facts)
      : built_(built), kernel_(built.kernel), target_(target), facts_(facts) {}

  Body merged(const Body& body) {
    for (const Id id : body) visit(id);
    close_if([](const Run&) { return true; });

    Body result;
    for (const Id id : body) {
      if (const auto found = inserted_.find(id); found != inserted_.end()) {
        result.insert(result.end(), found->second.begin(), found->second.end());
      }
      if (!removed_.contains(id)) result.push_back(id);
    }
    return result;
  }

 private:
  bool may_leave(Id id) const {
    const Instruction& instruction = kernel_[id];
    const auto leaves = [&](Id inner) { return may_leave(inner); };
    return instruction.code == Code::Exit || instruction.code == Code::Break ||
           std::ranges::any_of(instruction.body, leaves) || std::ranges::any_of(instruction.otherwise, leaves);
  }

  void visit(Id id) {
    const Code code = kernel_[id].code;
    if (may_leave(id)) {
      close_if([](const Run&) { return true; });
    } else if (code == Code::For || code == Code::If || code == Code::Barrier || code == Code::Accumulate ||
               code == Code::Fence) {
      close_if([&](const Run& run) { return kernel_.buffers[run.buffer].written; });
    } else if ((code == Code::Load || code == Code::Store) && !kernel_.buffers[kernel_[id].number].polled) {
      add_access(id);
    }
  }

  void add_access(Id id) {
    const Code code = kernel_[id].code;
    const int buffer = kernel_[id].number;
    const Size offset = built_.offsets.at(id);
    const Size base = offset - offset.offset();
    // Accesses from one base are known to be apart or to be the same element. Those from different bases may be either.
    close_if([&](const Run& run) {
      if (run.buffer != buffer) return false;
      if (run.base == base && run.accesses.contains(offset.offset())) return true;
      if (run.code == Code::Load) return code == Code::Store;
      return run.base != base;
    });
    if (code == Code::Load) close_if([&](const Run& run) { return run.buffer == buffer && run.code == Code::Store; });
    auto run = std::ranges::find_if(
        runs_, [&](const Run& open) { return open.code == code && open.buffer == buffer && open.base == base; });
    if (run == runs_.end()) run = runs_.insert(runs_.end(), {code, buffer, base, {}});
    run->accesses[offset.offset()] = id;
  }

  void close_if(const std::function<bool(const Run&)>& ends) {
    std::erase_if(runs_, [&](const Run& run) {
      if (!ends(run)) return false;
      close(run);
      return true;
    });
  }

  void close(const Run& run) {
    for (auto first = run.accesses.begin(); first != run.accesses.end();) {
      std::int64_t available = 1;
      while (available < widest_cpu_access && run.accesses.contains(first->first + available)) ++available;
      const std::int64_t count = target_.is_gpu() ? aligned_count(run, first->first, available) : available;
      std::vector<Id> parts;
      for (std::int64_t k = 0; k < count; ++k) parts.push_back((first++)->second);
      if (count > 1 && run.code == Code::Load) merge_loads(parts);
      if (count > 1 && run.code == Code::Store) merge_stores(parts);
    }
  }

  std::int64_t aligned_count(const Run& run, std::int64_t start, std::int64_t available) {
    const Memory& memory = built_.buffers[run.buffer];
    for (const std::int64_t bytes : {16, 8}) {
      const std::int64_t count = bytes / ir::byte_width(memory.dtype);
      if (count > 1 && count <= available && start % count == 0 && facts_.terms_divisible(run.base, count) &&
          facts_.terms_divisible(memory.misalignment, 16)) {
        return count;
      }
    }
    return 1;
  }

  Id insert_before(Id place, Instruction instruction) {
    const Id id = static_cast<Id>(kernel_.instructions.size());
    kernel_.instructions.push_back(std::move(instruction));
    inserted_[place].push_back(id);
    return id;
  }

  // Within a body, accesses were made in the order of their ids.
  void merge_loads(const std::vector<Id>& parts) {
    const auto earliest = std::ranges::min_element(parts);
    const DType index_type = kernel_.index_type;
    Instruction load = kernel_[*earliest];
    if (earliest != parts.begin()) {
      const ir::Literal back = ir::Literal::integer(index_type, parts.begin() - earliest);
      const Id step = insert_before(*earliest, {.code = Code::Constant, .type = index_type, .literal = back});
      load.operands[0] = insert_before(*earliest, {.code = Code::Scalar,
                                                   .type = index_type,
                                                   .operands = {load.operands[0], step},
                                                   .op = &ir::scalar_op(Core::Add)});
    }
    load.count = static_cast<int>(parts.size());
    const DType type = load.type;
    const Id wide = insert_before(*earliest, std::move(load));
    for (int k = 0; k < std::ssize(parts); ++k) {
      kernel_.instructions[parts[k]] = {.code = Code::Element, .type = type, .operands = {wide}, .number = k};
    }
  }

  void merge_stores(const std::vector<Id>& parts) {
    Instruction store = kernel_[parts[0]];
    for (std::size_t k = 1; k < parts.size(); ++k) store.operands.push_back(kernel_[parts[k]].operands[1]);
    store.count = static_cast<int>(parts.size());
    insert_before(std::ranges::max(parts), std::move(store));
    removed_.insert(parts.begin(), parts.end());
  }

  Built& built_;
  Kernel& kernel_;
  const ir::Target& target_;
  SizeFacts& facts_;
  std::vector<Run> runs_;
  std::unordered_map<Id, Body> inserted_;
  std::unordered_set<Id> removed_;
};

}  // namespace

void merge_accesses(Built& built, const ir::Target& target, SizeFacts& facts) {
  Kernel& kernel = built.kernel;
  const auto merged = [&](Body body) { return Merger(built, target, facts).merged(std::exchange(body, {})); };
  for (const Id id : instructions_in_order(kernel)) {
    if (kernel[id].code != Code::For && kernel[id].code != Code::If) continue;
    Body body = merged(kernel[id].body);
    Body otherwise = merged(kernel[id].otherwise);
    kernel.instructions[id].body = std::move(body);
    kernel.instructions[id].otherwise = std::move(otherwise);
  }
  kernel.body = merged(kernel.body);
  remove_dead_code(built);
}

}  // namespace abreast::codegen::kernel
