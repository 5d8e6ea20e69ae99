// Runs the threads of a block as the lanes of vectors.
//
// A value that is the same in all active lanes is a scalar, and a branch or loop on such values is an ordinary one.
// Where lanes part ways, both ways run in turn under masks, and a way that no lane takes is skipped. Arithmetic ignores
// the mask: it matters only to memory, to failures, and to variables that outlive it.
#include "codegen/cpu/emitter.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "codegen/cpu/access.h"
#include "codegen/cpu/arithmetic.h"
#include "codegen/cpu/bodies.h"
#include "codegen/cpu/mask.h"
#include "codegen/cpu/offsets.h"
#include "codegen/cpu/writer.h"
#include "codegen/divergence.h"
#include "ir/failure.h"
#include "runtime/toolchain.h"

namespace abreast::codegen::cpu {
namespace {

using kernel::Body;
using kernel::Code;
using kernel::Id;
using kernel::Instruction;

/// The processor's own prefetcher follows a loop that moves by less than this many bytes a step.
constexpr std::int64_t followed_bytes = 512;

Value pointer_named(std::string name) { return {Type::pointer(), std::move(name)}; }

class Emitter {
 public:
  Emitter(const kernel::Kernel& kernel, const ir::Target& target)
      : kernel_(kernel),
        target_(target),
        divergence_(kernel, kernel.threads),
        offsets_(kernel, out_),
        bodies_(kernel, target, divergence_, offsets_),
        results_(kernel.instructions.size()),
        variable_depths_(kernel.instructions.size()),
        context_{Mask(kernel.threads)} {}

  /// The work is in a function of its own, because only parameters can be declared free of aliases.
  std::string module() {
    emit_blocks();
    std::string parameters;
    std::string arguments;
    std::string loads;
    int count = 0;
    for (std::size_t number = 0; number < kernel_.buffers.size(); ++number) {
      const kernel::Buffer& buffer = kernel_.buffers[number];
      if (buffer.shared) continue;
      parameters += fmt::format("ptr {}%buffer{}, ", buffer.written ? "" : "noalias readonly ", number);
      arguments += fmt::format("ptr %buffer{}, ", number);
      loads += fmt::format("  %at{0} = getelementptr ptr, ptr %buffers, i64 {1}\n  %buffer{0} = load ptr, ptr %at{0}\n",
                           number, count++);
    }
    constexpr std::string_view rest =
        "ptr noalias %scalars, ptr %status, ptr noalias align 64 %shared, i64 %first, i64 %end, i64 %blocks, "
        "ptr %stop";
    return fmt::format(R"(; {0}
define void @{1}(ptr %buffers, {2}) #0 {{
{3}  call void @run_blocks({4}{2})
  ret void
}}

define internal void @run_blocks({5}{2}) #0 {{
{6}}}

attributes #0 = {{ nounwind "prefer-vector-width"="{7}" "min-legal-vector-width"="{7}" }}
{8})",
                       kernel_.summary, runtime::kernel_symbol, rest, loads, arguments, parameters, out_.body(),
                       8 * target_.vector_bytes, out_.trailer());
  }

 private:
  /// Where in the kernel's control flow the next instruction stands.
  struct Context {
    Mask mask;
    /// How many divergent Ifs and Fors stand around it.
    int depth = 0;
    /// The innermost For, and the label after it.
    Id loop = -1;
    std::string loop_end = {};
  };

  const Value& value(Id id) const { return results_[id].front(); }
  const Value& operand(Id id, std::size_t place) const { return value(kernel_[id].operands[place]); }
  int lanes_of(Id id) const { return divergence_.varies(id) ? kernel_.threads : 0; }

  Values operands(Id id, std::size_t first = 0) const {
    Values values;
    for (std::size_t place = first; place < kernel_[id].operands.size(); ++place) values.push_back(operand(id, place));
    return values;
  }

  void define(Id id, const Value& result) {
    results_[id] = {result};
    offsets_.record(id, result, context_.mask);
  }

  void emit_blocks() {
    const Type word = Type::integer(64);
    const Value first{word, "%first"};
    const Value end{word, "%end"};
    const Value slot = out_.allocate(word);
    out_.store(first, slot);
    out_.branch(out_.compare("icmp slt", first, end), "block", "return");
    out_.start("block");
    block_ = out_.load(word, slot);
    emit_body(kernel_.body);
    if (!bodies_.is_short_and_flat(kernel_.body)) heed_stop();
    const Value next = out_.binary("add nsw", block_, constant(word, 1));
    out_.store(next, slot);
    out_.repeat(out_.compare("icmp slt", next, end), "block", "return", 1);
    out_.start("return");
    out_.append("ret void");
  }

  void emit_body(const Body& body) {
    for (const Id id : body) emit(id);
  }

  void emit(Id id) {
    const Instruction& instruction = kernel_[id];
    const Type type = Type::of(instruction.type);
    switch (instruction.code) {
      case Code::Constant: return define(id, constant(instruction.literal));
      case Code::Argument: return define(id, out_.resize(argument(instruction.number), type.bits, true));
      case Code::Thread: return define(id, kernel_.threads == 1 ? zero(type) : ramp(type.with_lanes(kernel_.threads)));
      case Code::Block: return define(id, out_.resize(block_, type.bits, true));
      case Code::BlockCount: return define(id, out_.resize({Type::integer(64), "%blocks"}, type.bits, true));
      case Code::Scalar: return define(id, offsets_.divides_run(id) ? divide_run(id) : compute(id, operands(id)));
      case Code::Load: return emit_load(id);
      case Code::Element: return define(id, results_[instruction.operands[0]][instruction.number]);
      case Code::Store: return access(id).store(operands(id, 1), leaps(instruction));
      case Code::Accumulate: return emit_accumulate(id);
      case Code::Prefetch: return;  // the processor follows a sequence by itself
      case Code::Variable: return emit_variable(id);
      case Code::Read: return define(id, read(instruction.operands[0]));
      case Code::Assign: return emit_assign(instruction.operands[0], operand(id, 1));
      case Code::For: return emit_for(id);
      case Code::If: return emit_if(id);
      case Code::Break: return emit_break(operand(id, 0));
      case Code::Fail: return emit_fail(id);
      case Code::Exit: out_.jump("return"); return out_.start(out_.new_label("unreached"));
      case Code::Shuffle: return define(id, shuffle(operand(id, 0), operand(id, 1), instruction.count));
      case Code::ShuffleXor: return define(id, shuffle_xor(operand(id, 0), instruction.number));
      case Code::Barrier: return;  // lanes run in lock step
      case Code::Fence: ir::bug("blocks of a CPU's kernel wait for one another");
    }
  }

  Value compute(Id scalar, Values given) {
    const Instruction& instruction = kernel_[scalar];
    const DType from = kernel_[instruction.operands.back()].type;
    if (from == boolean && divergence_.varies(scalar) && target_.vector_bytes < masked_bytes) {
      for (Value& flag : given) flag = in_every_lane(flag);
    }
    return apply(out_, *instruction.op, from, instruction.type, std::move(given), target_);
  }

  /// Without mask registers, LLVM packs a vector of bools that crosses a branch, and so all those that it meets. A
  /// comparison it makes again where it is used, as wide as its operands.
  Value in_every_lane(const Value& flag) {
    if (flag.is_vector() || flag.is_constant()) return flag;
    const bool is_wide = std::ranges::any_of(kernel_.buffers, [](const auto& buffer) { return buffer.type == f64; });
    const Value signs = out_.widen(out_.resize(flag, is_wide ? 64 : 32, true), kernel_.threads);
    return out_.compare("icmp slt", signs, zero(signs.type));
  }

  /// Lanes would divide one by one. Consecutive numbers mostly have one quotient, as the first and last then show.
  Value divide_run(Id id) {
    const Value first = offsets_[kernel_[id].operands[0]].base, divisor = offsets_[kernel_[id].operands[1]].base;
    const Value last = out_.binary("add", first, constant(first.type, kernel_.threads - 1));
    const Value quotient = compute(id, {first, divisor});
    const Value agree = out_.compare("icmp eq", quotient, compute(id, {last, divisor}));
    const Value rises = out_.compare(ir::is_signed(kernel_[id].type) ? "icmp slt" : "icmp ult", first, last);
    return out_.choose(
        out_.binary("and", agree, rises), Odds::Likely, [&] { return Values{out_.widen(quotient, kernel_.threads)}; },
        [&] { return Values{compute(id, operands(id))}; })[0];
  }

  Value argument(int number) {
    const Type word = Type::integer(64);
    return out_.load(word, out_.address(word, pointer_named("%scalars"), constant(word, number)), true);
  }

  Access access(Id id) {
    const Instruction& instruction = kernel_[id];
    const kernel::Buffer& buffer = kernel_.buffers[instruction.number];
    const Value pointer = pointer_named(buffer.shared ? "%shared" : fmt::format("%buffer{}", instruction.number));
    return {out_,
            target_.vector_bytes,
            {pointer, buffer.type, buffer.written || buffer.shared},
            offsets_[instruction.operands[0]],
            context_.mask};
  }

  /// Whether a load or store walks down the columns of a wide matrix.
  bool leaps(const Instruction& moved) const {
    if (context_.loop < 0 || kernel_.buffers[moved.number].shared) return false;
    const std::optional<std::int64_t> pace = offsets_.pace(moved.operands[0], context_.loop);
    const std::int64_t followed = followed_bytes / ir::byte_width(moved.type);
    return !pace || *pace >= followed || *pace <= -followed;
  }

  void emit_load(Id id) {
    results_[id] = access(id).load(kernel_[id].count, leaps(kernel_[id]));
    offsets_.record(id, value(id), context_.mask);
  }

  void emit_accumulate(Id id) {
    const Instruction& instruction = kernel_[id];
    const DType type = kernel_.buffers[instruction.number].type;
    access(id).accumulate(operand(id, 1), [&](const Value& a, const Value& b) {
      return apply(out_, *instruction.op, type, type, {a, b}, target_);
    });
  }

  void emit_variable(Id id) {
    const Value initial = out_.widen(operand(id, 0), lanes_of(id));
    results_[id] = {out_.allocate(initial.type)};
    variable_depths_[id] = context_.depth;
    out_.store(initial, value(id));
  }

  Value read(Id variable) { return out_.load(Type::of(kernel_[variable].type, lanes_of(variable)), value(variable)); }

  void emit_assign(Id variable, Value assigned) {
    if (context_.depth > variable_depths_[variable]) assigned = context_.mask.blend(out_, assigned, read(variable));
    out_.store(out_.widen(assigned, lanes_of(variable)), value(variable));
  }

  /// The load is volatile, since an atomic one would keep all others from moving.
  void heed_stop() {
    const Value stop = out_.define(Type::integer(8), "load volatile i8, ptr %stop");
    const std::string rest = out_.new_label("rest");
    out_.branch(out_.compare("icmp ne", stop, zero(stop.type)), "return", rest, Odds::Unlikely);
    out_.start(rest);
  }

  void emit_for(Id id) {
    const Mask mask = context_.mask;
    if (mask.is_full() || divergence_.diverges(id) || !bodies_.is_tight(kernel_[id].body)) return emit_loop(id);
    const auto copy_under = [&](const Mask& lanes) {
      return [this, id, lanes] {
        context_.mask = lanes;
        emit_loop(id);
        return Values{};
      };
    };
    out_.choose(mask.all(out_), Odds::Likely, copy_under(Mask(kernel_.threads)), copy_under(mask));
    context_.mask = mask;
  }

  void emit_loop(Id id) {
    const Value first = operand(id, 0);
    const Value end = operand(id, 1);
    const Value step = operand(id, 2);
    const bool is_signed = ir::is_signed(kernel_[id].type);
    const bool diverges = divergence_.diverges(id);
    const Value moved_slot = out_.allocate(step.type);
    const Value mask_slot = diverges ? out_.allocate(context_.mask.flags().type) : Value{};
    const auto counter_at = [&](const Value& moved) {
      return out_.binary(is_signed && !diverges ? "add nsw" : "add", first, moved);
    };
    const auto enters = [&](const Value& moved) {
      out_.store(moved, moved_slot);
      Value inside = out_.compare(is_signed ? "icmp slt" : "icmp ult", counter_at(moved), end);
      if (!diverges) return inside;
      const Mask staying = context_.mask.where(out_, inside);
      out_.store(staying.flags(), mask_slot);
      return staying.any(out_);
    };

    const Context outer = context_;
    const std::string head = out_.new_label("loop");
    const std::string done = out_.new_label("done");
    out_.branch(enters(zero(step.type)), head, done);
    out_.start(head);
    const Mask mask = diverges ? Mask(out_.load(outer.mask.flags().type, mask_slot)) : outer.mask;
    context_ = {mask, outer.depth + (diverges ? 1 : 0), id, done};
    const Value moved = out_.load(step.type, moved_slot);
    results_[id] = {counter_at(moved)};
    offsets_.record_counter(id, value(id), moved, mask);
    emit_body(kernel_[id].body);
    if (bodies_.may_run_long(id)) heed_stop();
    out_.repeat(enters(out_.binary("add", moved, step)), head, done, kernel_[id].count);
    out_.start(done);
    context_ = outer;
  }

  void emit_break(const Value& condition) {
    Value goes_on = out_.invert(condition);
    if (condition.is_vector()) {
      context_.mask = context_.mask.where(out_, goes_on);
      goes_on = context_.mask.any(out_);
    }
    const std::string rest = out_.new_label("rest");
    out_.branch(goes_on, rest, context_.loop_end);
    out_.start(rest);
  }

  void emit_if(Id id) {
    const Instruction& instruction = kernel_[id];
    const Value condition = operand(id, 0);
    const auto arm = [&](const Body& body) {
      return [this, &body] {
        emit_body(body);
        return Values{};
      };
    };
    const auto masked_arms = [&] {
      emit_masked(instruction.body, condition);
      if (!instruction.otherwise.empty()) emit_masked(instruction.otherwise, out_.invert(condition));
      return Values{};
    };
    if (!divergence_.diverges(id)) {
      out_.choose(condition, bodies_.odds_of(instruction.body), arm(instruction.body), arm(instruction.otherwise));
    } else if (context_.mask.is_full() && offsets_.is_bound(instruction.operands[0]) &&
               bodies_.is_tight(instruction.body)) {
      out_.choose(offsets_.all_within(instruction.operands[0]), Odds::Likely, arm(instruction.body), masked_arms);
    } else {
      masked_arms();
    }
  }

  void emit_masked(const Body& body, const Value& condition) {
    const Context outer = context_;
    context_.mask = outer.mask.where(out_, condition);
    ++context_.depth;
    if (bodies_.is_cheaper_than_branch(body)) {
      emit_body(body);
    } else {
      out_.when(context_.mask.any(out_), bodies_.odds_of(body), [&] { emit_body(body); });
    }
    context_ = outer;
  }

  void emit_fail(Id id) {
    const Type word = Type::integer(64);
    const Value exchange = out_.define(
        word, fmt::format("cmpxchg ptr %status, i64 0, i64 {} monotonic monotonic", kernel_[id].number + 1));
    const Value claimed = out_.define(Type::integer(1), "extractvalue { i64, i1 } " + exchange.name + ", 1");
    out_.when(claimed, Odds::Even, [&] {
      const Value lane = context_.mask.first(out_);
      int place = 1;
      for (const Value& detail : operands(id)) {
        out_.store(out_.lane(detail, lane), out_.address(word, pointer_named("%status"), constant(word, place++)));
      }
    });
  }

  /// LLVM makes one permutation of the lanes' moves.
  Value shuffle(const Value& vector, const Value& lane, int group) {
    if (!vector.is_vector()) return vector;
    const Value within = out_.binary("and", lane, constant(lane.type, group - 1));
    if (group == kernel_.threads && !lane.is_vector()) return out_.lane(vector, within);
    const Value groups = out_.binary("and", ramp(lane.type.with_lanes(kernel_.threads)), constant(lane.type, -group));
    const Value sources = out_.binary("or", groups, within);
    Value result{vector.type, "poison"};
    for (int i = 0; i < kernel_.threads; ++i) result = out_.insert(result, out_.lane(vector, out_.lane(sources, i)), i);
    return result;
  }

  Value shuffle_xor(const Value& vector, int bits) {
    if (!vector.is_vector()) return vector;
    return out_.shuffle(vector, vector, kernel_.threads, [&](int lane) { return lane ^ bits; });
  }

  const kernel::Kernel& kernel_;
  const ir::Target& target_;
  Divergence divergence_;
  Writer out_;
  Offsets offsets_;
  Bodies bodies_;
  /// For each instruction: its value, a Load's elements, or a Variable's address.
  std::vector<Values> results_;
  std::vector<int> variable_depths_;
  Context context_;
  Value block_;
};

}  // namespace

std::string emit_llvm(const kernel::Kernel& kernel, const ir::Target& target) {
  return Emitter(kernel, target).module();
}

}  // namespace abreast::codegen::cpu
