#include "codegen/standalone/driver.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/standalone/sizes.h"
#include "codegen/standalone/workspace.h"

namespace abreast::codegen::standalone {
namespace {

namespace command = runtime::command;
using cpu::Type;
using cpu::Value;
using cpu::Values;
using ir::Size;
using Kind = Argument::Kind;

const Type word = Type::integer(64), pointer = Type::pointer();
constexpr std::int64_t alignment = 64;

Value number(std::int64_t value) { return constant(word, value); }

/// What the functions of a module share.
class Globals {
 public:
  Value data(std::string_view bytes) {
    const auto [entry, is_new] = data_.try_emplace(std::string(bytes), fmt::format("@data{}", data_.size()));
    if (is_new) {
      text += fmt::format("{} = private constant [{} x i8] c\"", entry->second, bytes.size());
      for (const char byte : bytes) text += fmt::format("\\{:02X}", static_cast<unsigned char>(byte));
      text += fmt::format("\", align {}\n", alignment);
    }
    return {pointer, entry->second};
  }
  Value data(const ir::Array& array) {
    return data({reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size()});
  }

  /// The details are lost, and show as question marks.
  int code_of(const ir::Failure& failure) {
    const std::string message = failure.without_details();
    if (std::ranges::count(messages, message) == 0) messages.push_back(message);
    return static_cast<int>(std::ranges::find(messages, message) - messages.begin());
  }

  std::string text;
  /// By code.
  std::vector<std::string> messages = {"success", "a length is negative, too large, or not one that was exported",
                                       "the workspace is too small"};

 private:
  std::map<std::string, std::string> data_;
};

/// Writes one function of a library.
class FunctionWriter {
 public:
  FunctionWriter(const Library& library, const KernelNames& kernels, Globals& globals)
      : library_(library), kernels_(kernels), globals_(globals) {}

  std::string measure() {
    take_arguments(/*with_data=*/false);
    const Value sizes = parameter(pointer);
    for_the_plan_that_serves([&] {
      for (const runtime::Command& command : plan_->commands) {
        if (std::holds_alternative<command::Check>(command.action)) follow({&command, 1});
        const auto& action = command.action;
        if (std::holds_alternative<command::ReadBack>(action) || std::holds_alternative<command::Loop>(action)) break;
      }
      std::vector<Size> wanted;
      for (const auto& output : outputs()) wanted.insert(wanted.end(), output.shape.begin(), output.shape.end());
      out_.store(offsets_of_parts().back(), sizes);
      store_all(evaluate(wanted), element(sizes, 1));
    });
    return definition("i32", "measure");
  }

  std::string call() {
    take_arguments(/*with_data=*/true);
    Values results;
    while (results.size() < library_.output_count) results.push_back(parameter(pointer));
    const Value workspace = parameter(pointer), room = parameter(word);
    for_the_plan_that_serves([&] {
      place_buffers(results, workspace, room);
      follow(plan_->commands);
      deliver(results);
    });
    return definition("i32", "call");
  }

  std::string start() {
    for (const Argument& argument : library_.arguments) {
      if (argument.kind != Kind::State) continue;
      copy(parameter(pointer), globals_.data(*argument.value), number(std::ssize(argument.value->bytes)));
    }
    out_.append("ret void");
    return definition("void", "start");
  }

  /// After the others, which add their messages.
  std::string message() {
    const Value code = parameter(Type::integer(32));
    const auto text = [&](const std::string& words) { return globals_.data({words.c_str(), words.size() + 1}); };
    Value found = text("there is no such code");
    for (int known = 0; const std::string& words : globals_.messages) {
      found = out_.select(out_.compare("icmp eq", code, constant(code.type, known++)), text(words), found);
    }
    out_.append("ret " + found.typed());
    return definition("ptr", "message");
  }

 private:
  Value parameter(Type type) { return parameters_.emplace_back(Value{type, fmt::format("%p{}", parameters_.size())}); }

  std::string definition(std::string_view result, std::string_view name) const {
    std::vector<std::string> typed;
    for (const Value& parameter : parameters_) typed.push_back(parameter.typed());
    return fmt::format("define {} @{}_{}({}) nounwind {{\n{}}}\n", result, library_.name, name, fmt::join(typed, ", "),
                       out_.body());
  }

  std::span<const runtime::Plan::Output> outputs() const {
    return std::span(plan_->outputs).first(library_.output_count);
  }

  // Memory, sizes and errors.

  Value element(const Value& array, std::int64_t index) { return out_.address(word, array, number(index)); }
  Value array_of(std::size_t words) { return out_.allocate(Type::integer(64, std::max<int>(words, 1))); }

  void store_all(const Values& values, const Value& array) {
    for (std::int64_t k = 0; const Value& value : values) out_.store(value, element(array, k++));
  }

  void copy(const Value& to, const Value& from, const Value& bytes) {
    out_.append(
        fmt::format("call void @llvm.memcpy.p0.p0.i64({}, {}, {}, i1 0)", to.typed(), from.typed(), bytes.typed()));
  }

  void clear(const Value& memory, const Value& bytes) {
    out_.append(fmt::format("call void @llvm.memset.p0.i64({}, i8 0, {}, i1 0)", memory.typed(), bytes.typed()));
  }

  Value& variable(std::map<std::int64_t, Value>& table, std::int64_t key, Type type) {
    return table.contains(key) ? table[key] : table[key] = out_.allocate(type);
  }
  Value slot(std::int64_t number) { return variable(slots_, number, word); }
  Value buffer(int number) { return variable(buffers_, number, pointer); }
  Value address(int number) { return out_.load(pointer, buffer(number)); }

  void return_if(const Value& condition, const Value& code) {
    const std::string fails = out_.new_label("fails"), rest = out_.new_label("rest");
    out_.branch(condition, fails, rest, cpu::Odds::Unlikely);
    out_.start(fails);
    out_.append("ret " + code.typed());
    out_.start(rest);
  }
  void return_if(const Value& condition, int code) { return_if(condition, constant(Type::integer(32), code)); }

  SizeWriter over_slots() {
    return {out_, [this](const ir::Symbol& symbol) { return out_.load(word, slot(static_cast<int>(symbol.id))); }};
  }

  Values evaluate(std::span<const Size> sizes, SizeWriter writer) {
    Values values;
    for (const Size& size : sizes) values.push_back(writer(size));
    return_if(writer.overflowed(), bad_length);
    return values;
  }
  Values evaluate(std::span<const Size> sizes) { return evaluate(sizes, over_slots()); }
  Value evaluate(const Size& size) { return evaluate({&size, 1})[0]; }

  // Before and after the commands.

  void take_arguments(bool with_data) {
    Values lengths;
    while (std::ssize(lengths) < library_.length_count) lengths.push_back(parameter(word));
    for (const Value& length : lengths) return_if(out_.compare("icmp slt", length, number(0)), bad_length);
    for (const Argument& argument : library_.arguments) {
      std::vector<Size> sizes = argument.shape;
      sizes.push_back(bytes_of(argument.dtype, argument.shape));
      const Values extents = evaluate(sizes, {out_, [&](const ir::Symbol& symbol) { return lengths[symbol.id]; }});
      for (int axis = 0; axis < argument.slots.rank; ++axis)
        out_.store(extents[axis], slot(argument.slots.extent(axis)));
      if (!with_data && !argument.slots.by_value) continue;
      const Value data = arguments_.emplace_back(take(argument));
      if (argument.slots.by_value) {
        const Value integer = out_.load(Type::of(argument.dtype), data);
        out_.store(out_.resize(integer, 64, ir::is_signed(argument.dtype)), slot(argument.slots.detail()));
      }
    }
  }

  /// Where its elements lie.
  Value take(const Argument& argument) {
    if (argument.kind == Kind::Fixed) return globals_.data(*argument.value);
    if (argument.kind == Kind::State || !argument.shape.empty()) return parameter(pointer);
    const Type type = Type::of(argument.dtype == boolean ? u8 : argument.dtype);
    Value place = out_.allocate(type);
    out_.store(parameter(type), place);
    return place;
  }

  void for_the_plan_that_serves(const std::function<void()>& write) {
    const int argument_slots = library_.arguments.empty() ? 0 : library_.arguments.back().slots.end();
    for (const runtime::Plan& plan : library_.plans) {
      plan_ = &plan;
      workspace_ = lay_out(plan, argument_slots, library_.output_count).value();
      SizeWriter sizes = over_slots();
      Value fails = constant(Type::integer(1), 0);
      for (const Size& guard : plan.guards) {
        fails = out_.binary("or", fails, out_.compare("icmp slt", sizes(guard), number(0)));
      }
      const std::string serves = out_.new_label("plan"), next = out_.new_label("next");
      out_.branch(out_.binary("or", fails, sizes.overflowed()), next, serves);
      out_.start(serves);
      write();
      out_.append(fmt::format("ret i32 {}", static_cast<int>(success)));
      out_.start(next);
    }
    out_.append(fmt::format("ret i32 {}", static_cast<int>(bad_length)));
  }

  /// From the workspace's first aligned byte. The last is the room that the caller has to give.
  Values offsets_of_parts() {
    std::vector<Size> offsets = {0};
    for (const Size& bytes : workspace_.parts) {
      offsets.push_back(offsets.back() + (ir::ceil_div(ir::max(bytes, 0), alignment) * alignment));
    }
    if (offsets.back() != Size(0)) offsets.back() = offsets.back() + alignment;
    return evaluate(offsets);
  }

  void place_buffers(const Values& results, const Value& workspace, const Value& room) {
    const Values offsets = offsets_of_parts();
    return_if(out_.compare("icmp slt", room, offsets.back()), small_workspace);
    const Value negated = out_.binary("sub", number(0), out_.convert("ptrtoint", workspace, word));
    const Value padding = out_.binary("and", negated, number(alignment - 1));
    const auto part = [&](std::size_t k) {
      return out_.address(Type::integer(8), workspace, out_.binary("add", padding, offsets[k]));
    };
    for (int k = 0; const Value& data : arguments_) {
      const runtime::ArgumentSlots& slots = library_.arguments[k].slots;
      const Value misalignment = out_.binary("and", out_.convert("ptrtoint", data, word), number(15));
      if (!slots.by_value) out_.store(misalignment, slot(slots.detail()));
      out_.store(data, buffer(k++));
    }
    for (const auto& constant : plan_->constants) out_.store(globals_.data(*constant.data), buffer(constant.buffer));
    for (const auto& [number, k] : workspace_.part_of) out_.store(part(k), buffer(number));
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (workspace_.direct.contains(outputs()[k].buffer)) out_.store(results[k], buffer(outputs()[k].buffer));
    }
    shared_ = part(workspace_.shared);
    status_ = array_of(1 + ir::Failure::max_details);
    out_.store(number(0), status_);
  }

  void deliver(const Values& results) {
    const auto copy_result = [&](const Value& to, const runtime::Plan::Output& output) {
      if (workspace_.direct.contains(output.buffer)) return;
      copy(to, address(output.buffer), evaluate(bytes_of(output.dtype, output.shape)));
    };
    for (std::size_t k = 0; k < results.size(); ++k) copy_result(results[k], plan_->outputs[k]);
    for (std::size_t k = 0; const Argument& argument : library_.arguments) {
      if (argument.kind == Kind::State) copy_result(arguments_[k], plan_->outputs[argument.result]);
      ++k;
    }
  }

  // The commands.

  void follow(std::span<const runtime::Command> commands) {
    for (const auto& command : commands) std::visit([this](const auto& action) { perform(action); }, command.action);
  }

  void perform(const command::Allocate& allocate) {
    if (allocate.zeroed) clear(address(allocate.buffer), evaluate(bytes_of(allocate.dtype, allocate.shape)));
  }

  void perform(const command::Move& move) {
    std::vector<std::pair<int, Value>> taken;
    for (const auto& [to, from] : trades_of(move)) taken.emplace_back(to, address(from));
    for (const auto& [to, memory] : taken) out_.store(memory, buffer(to));
  }

  void perform(const command::Launch& launch) {
    Values addresses;
    for (const int number : launch.buffers) addresses.push_back(address(number));
    const Value buffers = array_of(addresses.size()), scalars = array_of(launch.scalars.size());
    store_all(addresses, buffers);
    const Value blocks = evaluate(launch.blocks), never_stop = globals_.data(std::string(1, '\0'));
    store_all(evaluate(launch.scalars), scalars);
    out_.append(fmt::format("call void @{0}({1}, {2}, {3}, {4}, i64 0, {5}, {5}, {6})",
                            kernels_.at(plan_->kernels[launch.kernel].text), buffers.typed(), scalars.typed(),
                            status_.typed(), shared_.typed(), blocks.typed(), never_stop.typed()));
    if (plan_->failures.empty()) return;
    std::vector<std::int32_t> codes = {success};
    for (const ir::Failure& failure : plan_->failures) codes.push_back(globals_.code_of(failure));
    const Value table = globals_.data({reinterpret_cast<const char*>(codes.data()), std::span(codes).size_bytes()});
    const Type type = Type::integer(32);
    const Value code = out_.load(type, out_.address(type, table, out_.load(word, status_)));
    return_if(out_.compare("icmp ne", code, zero(type)), code);
  }

  void perform(const command::Check& check) {
    return_if(out_.compare("icmp slt", evaluate(check.nonnegative), number(0)), globals_.code_of(check.failure));
  }

  void perform(const command::SetSlot& set) { out_.store(evaluate(set.value), slot(set.slot)); }
  void perform(const command::ReadBack& read) { out_.store(out_.load(word, address(read.buffer)), slot(read.slot)); }

  void perform(const command::Loop& loop) {
    const Value trips = evaluate(loop.trips), index = slot(loop.index_slot);
    const std::string step = out_.new_label("step"), done = out_.new_label("done");
    out_.store(number(0), index);
    out_.branch(out_.compare("icmp sgt", trips, number(0)), step, done);
    out_.start(step);
    follow(loop.body);
    const Value goes_on = out_.compare("icmp eq", evaluate(loop.stop), number(0));
    const Value next = out_.binary("add", out_.load(word, index), number(1));
    out_.store(next, index);
    out_.branch(out_.binary("and", goes_on, out_.compare("icmp slt", next, trips)), step, done);
    out_.start(done);
  }

  void perform(const command::Branch& branch) {
    const auto arm = [this](const runtime::Commands& commands) {
      return [this, &commands] {
        follow(commands);
        return Values{};
      };
    };
    out_.choose(out_.compare("icmp ne", evaluate(branch.condition), number(0)), cpu::Odds::Even, arm(branch.if_nonzero),
                arm(branch.if_zero));
  }

  /// A Release frees nothing, and `lay_out` has seen that there are no calls of libraries.
  template <class Other>
  void perform(const Other& /*other*/) {}

  const Library& library_;
  const KernelNames& kernels_;
  Globals& globals_;
  cpu::Writer out_;
  Values parameters_, arguments_;
  std::map<std::int64_t, Value> slots_, buffers_;

  const runtime::Plan* plan_ = nullptr;
  Workspace workspace_;
  Value shared_, status_;
};

}  // namespace

std::string driver_of(const Library& library, const KernelNames& kernels) {
  Globals globals;
  std::string text = FunctionWriter(library, kernels, globals).measure();
  text += FunctionWriter(library, kernels, globals).call();
  if (std::ranges::count(library.arguments, Kind::State, &Argument::kind) > 0) {
    text += FunctionWriter(library, kernels, globals).start();
  }
  text += FunctionWriter(library, kernels, globals).message();
  for (const auto& [source, name] : kernels) {
    text += fmt::format("declare hidden void @{}(ptr, ptr, ptr, ptr, i64, i64, i64, ptr)\n", name);
  }
  return text + globals.text + cpu::Writer().trailer() + R"(
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare i64 @llvm.smin.i64(i64, i64)
declare i64 @llvm.smax.i64(i64, i64)
)";
}

}  // namespace abreast::codegen::standalone
