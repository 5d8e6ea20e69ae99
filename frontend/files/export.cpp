// A library's plans assume less and less, and are tried in that order. For each example there is one for its class of
// sizes, as a compiled function would use, and two for its short lengths with any others: long ones, or any at all. The
// last plan assumes nothing.
#include "abreast/export.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <unordered_map>

#include "codegen/standalone/library.h"
#include "frontend/files/c_header.h"
#include "frontend/files/replace.h"
#include "frontend/function/slot_values.h"
#include "frontend/function/state.h"
#include "frontend/ops/operand.h"
#include "runtime/stack.h"
#include "runtime/tensor_data.h"

namespace abreast {
namespace frontend {
namespace {

namespace standalone = codegen::standalone;
using standalone::Argument;

constexpr std::string_view op = "export";
/// Lengths up to this shape a kernel's code, as the order of a step's matrices does.
constexpr std::int64_t short_length = 64;
/// A loop this long has its invariant and its heavy work taken out.
constexpr std::int64_t long_length = 32;

std::string checked_name(const std::filesystem::path& path) {
  std::string name = path.filename();
  const auto is_allowed = [](unsigned char c) { return c == '_' || (c < 128 && std::isalnum(c) != 0); };
  if (name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
      !std::ranges::all_of(name, is_allowed)) {
    fail<Error>(op, "\"{}\" cannot name a C function; end the path with a letter and then letters, digits or _", name);
  }
  return name;
}

/// The values that are known.
using Slots = std::vector<std::optional<std::int64_t>>;

class Exporter {
 public:
  Exporter(const FunctionState& state, std::string name, const std::string& instruction_set)
      : definition_(state.definition()),
        settings_(state.options()),
        program_(passes::optimise(state.stabilised(), settings_.passes)),
        layout_(codegen::argument_slots(program_)) {
    settings_.passes.target = standalone::target_for(instruction_set);
    settings_.passes.has_fourier_library = false;
    settings_.codegen.estimate_launches = false;
    library_.name = std::move(name);
    library_.instruction_set = instruction_set;
    library_.output_count = definition_.user_outputs().size();
    describe_arguments();
  }

  void tune_for(std::vector<Tensor> arguments) {
    const std::vector<Tensor> converted =
        Signature(definition_.user_inputs(), definition_.complex_inputs).accept(arguments);
    if (!converted.empty()) arguments = converted;
    arguments.insert(arguments.end(), variables_.begin(), variables_.end());
    const SlotValues example(layout_, arguments, Device::cpu());
    const std::span<const std::int64_t> slots = example.values();
    add_plan(Slots(slots.begin(), slots.end()), 0);
    Slots short_ones;
    for (const std::int64_t value : slots)
      short_ones.push_back(value <= short_length ? std::optional(value) : std::nullopt);
    for (const std::int64_t least : {long_length, std::int64_t{0}}) add_plan(short_ones, least);
  }

  /// Adds the plans for all other calls.
  const standalone::Library& finish() {
    Slots slots(slot_count());
    for (const Argument& argument : library_.arguments) {
      for (int axis = 0; argument.value && axis < argument.slots.rank; ++axis) {
        slots[argument.slots.extent(axis)] = argument.value->shape[axis];
      }
    }
    if (library_.plans.empty()) add_plan(slots, long_length);
    if (!add_plan(slots, 0)) {
      fail<Error>(op,
                  "the size of an output or a temporary depends on the values of the inputs, as with a mask or the "
                  "history of a loop with `until`, so a caller could not provide the memory");
    }
    for (runtime::Plan& plan : library_.plans) check_states(plan, slots);
    return library_;
  }

  const std::vector<std::string>& names() const { return names_; }

 private:
  int slot_count() const { return layout_.empty() ? 0 : layout_.back().end(); }

  void describe_arguments() {
    const std::size_t given = definition_.user_inputs().size();
    const LockedVariables still(definition_);
    std::unordered_map<ir::Size, ir::Size> lengths;
    for (std::size_t k = 0; const ir::Value& input : program_.inputs) {
      Argument argument = {.dtype = input.dtype(), .slots = layout_[k], .shape = {}};
      if (k < given) {
        for (const ir::Size& extent : input.shape()) {
          const ir::Size fresh(ir::Symbol{.id = lengths.size(), .nonnegative = true});
          argument.shape.push_back(extent.constant() ? extent : lengths.try_emplace(extent, fresh).first->second);
        }
      } else {
        describe_variable(definition_.reads[k - given], argument);
      }
      library_.arguments.push_back(std::move(argument));
      names_.push_back(input.node().name);
      ++k;
    }
    library_.length_count = static_cast<int>(lengths.size());
    for (const auto& cell : definition_.writes) {
      if (std::ranges::count(definition_.reads, cell) > 0) continue;
      fail<Error>(op, "\"{}\" is updated but never read; make its new value an output", cell->name);
    }
  }

  void describe_variable(const std::shared_ptr<SharedCell>& cell, Argument& argument) {
    const auto update = std::ranges::find(definition_.writes, cell);
    argument.kind = update == definition_.writes.end() ? Argument::Kind::Fixed : Argument::Kind::State;
    argument.result = library_.output_count + (update - definition_.writes.begin());
    argument.value = std::make_shared<ir::Array>(runtime::to_array(variables_.emplace_back(cell->value)));
    argument.shape.assign(argument.value->shape.begin(), argument.value->shape.end());
  }

  /// For calls whose other lengths are at least `least`. False if the plan's memory depends on data.
  bool add_plan(const Slots& known, std::int64_t least) {
    std::vector<std::int64_t> slots(known.size());
    codegen::Call call = {.inputs = program_.inputs, .arguments = layout_, .slots = slots, .is_dense = true};
    for (const runtime::ArgumentSlots& argument : layout_) {
      for (int slot = argument.first; slot < argument.end(); ++slot) {
        const bool is_address = slot == argument.detail() && !argument.by_value;
        if (is_address || !known[slot]) call.open_slots.insert(slot);
        slots[slot] = is_address ? 0 : known[slot].value_or(least);
      }
    }
    // The chunks of a long recurrence may be sized by how its attempts went.
    for (const bool speculates : {true, false}) {
      Settings settings = settings_;
      if (!speculates) settings.passes.disabled.insert("speculate");
      runtime::Plan plan = plan_call(program_, call, settings).compiled.plan;
      if (!standalone::has_fixed_memory(plan, slot_count())) continue;
      if (std::ranges::count(library_.plans, plan.guards, &runtime::Plan::guards) == 0) insert(std::move(plan), call);
      return true;
    }
    return false;
  }

  /// Those that know more come first.
  void insert(runtime::Plan plan, const codegen::Call& call) {
    const auto place = std::ranges::upper_bound(open_counts_, call.open_slots.size());
    library_.plans.insert(library_.plans.begin() + (place - open_counts_.begin()), std::move(plan));
    open_counts_.insert(place, call.open_slots.size());
  }

  /// The caller's memory for a state cannot grow. `slots` has the variables' lengths.
  void check_states(runtime::Plan& plan, const Slots& slots) const {
    const auto length_of = [&](const ir::Symbol& slot) -> std::optional<ir::Size> { return slots[slot.id]; };
    for (std::size_t k = 0; const Argument& argument : library_.arguments) {
      const std::string& name = names_[k++];
      for (std::size_t axis = 0; argument.kind == Argument::Kind::State && axis < argument.shape.size(); ++axis) {
        const ir::Size next = plan.outputs[argument.result].shape[axis].substitute(length_of);
        const ir::Size change = next - argument.shape[axis];
        if (change == ir::Size(0)) continue;
        // An input's length may be known to be the state's only by a check.
        if (next.symbol() == nullptr && &plan == &library_.plans.back()) {
          fail<Error>(op, "the update of \"{}\" may change its shape; fix the variable's lengths", name);
        }
        const std::string message = "the update of \"" + ir::escape_braces(name) + "\" would change its shape";
        const runtime::command::Check same = {ir::min(change, -change), {ir::Failure::Kind::Shape, message}, {}};
        plan.commands.insert(plan.commands.begin(), {same});
      }
    }
  }

  const Definition& definition_;
  Settings settings_;
  ir::Program program_;
  std::vector<runtime::ArgumentSlots> layout_;
  standalone::Library library_;
  std::vector<std::string> names_;
  std::vector<Tensor> variables_;
  /// For each plan, how many slots it was made without.
  std::vector<std::size_t> open_counts_;
};

void write_library(const FunctionState& state, const std::filesystem::path& path, const ExportOptions& options) {
  if (state.prints()) fail<Error>(op, "a function that prints cannot be exported");
  const std::string name = checked_name(path);
  Exporter exporter(state, name, options.instruction_set);
  for (const std::vector<Tensor>& example : options.examples) exporter.tune_for(example);
  const standalone::Library& library = exporter.finish();
  const std::string header = c_header(library, exporter.names()), archive = standalone::archive_of(library);
  replace_file(op, path.parent_path() / ("lib" + name + ".a"), [&](std::ostream& out) { out << archive; });
  replace_file(op, path.parent_path() / (name + ".h"), [&](std::ostream& out) { out << header; });
}

}  // namespace
}  // namespace frontend

void export_function(const Function& function, const std::string& path, const ExportOptions& options) {
  const runtime::ForkDelay delay;
  runtime::run_with_deep_stack([&] { frontend::write_library(frontend::FunctionState::of(function), path, options); });
}

}  // namespace abreast
