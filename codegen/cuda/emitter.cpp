// Prints a kernel as CUDA C, a statement for each instruction. A cheap value with one use nearby is printed there.
#include "codegen/cuda/emitter.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "codegen/cuda/expressions.h"
#include "codegen/divergence.h"
#include "ir/failure.h"
#include "runtime/toolchain.h"

namespace abreast::codegen::cuda {
namespace {

using ir::name_of;
using kernel::Body;
using kernel::Code;
using kernel::Id;
using kernel::Instruction;

constexpr int warp = 32;
/// Limits on the values that are printed at their use. The length also bounds how deeply they nest.
constexpr int inlined_cost = 2;
constexpr std::size_t inlined_length = 48;
/// A constant this small cannot carry a sum past the end of the index type and back to an offset in use.
constexpr std::int64_t displacement_limit = 1 << 24;

/// CUDA's vector type for an access to several elements. Narrow elements are packed in words.
struct Pack {
  Pack(DType type, int count) : bits(8 * ir::byte_width(type)), per_field(std::max(1, 32 / bits)) {
    ir::expect(bits * count == 64 || bits * count == 128, "a vector access on the GPU is 8 or 16 bytes wide");
    std::string_view field = "uint";
    if (ir::is_float(type)) field = type == f32 ? "float" : "double";
    if (type == i32) field = "int";
    if (type == i64 || type == u64) field = type == i64 ? "longlong" : "ulonglong";
    name = fmt::format("{}{}", field, count / per_field);
  }

  char field_of(int element) const { return "xyzw"[element / per_field]; }
  int shift_of(int element) const { return bits * (element % per_field); }

  int bits, per_field;
  std::string name;
};

class Emitter {
 public:
  explicit Emitter(const kernel::Kernel& kernel)
      : kernel_(kernel),
        divergence_(kernel, std::min(warp, kernel.threads)),
        expressions_(kernel.instructions.size()),
        uses_(kernel.instructions.size()) {
    count_uses(kernel.body);
  }

  std::string source() {
    std::string parameters;
    bool shares = false;
    for (int number = 0; number < std::ssize(kernel_.buffers); ++number) {
      const kernel::Buffer& buffer = kernel_.buffers[number];
      const std::string_view type = name_of(buffer.type);
      if (buffer.shared) {
        if (!std::exchange(shares, true)) line("extern __shared__ uint4 shared[];");
        line(fmt::format("{0}* const {1} = ({0}*)shared;", type, buffer_name(number)));
      } else if (buffer.written) {
        parameters += fmt::format("    {}{}* {},\n", buffer.polled ? "volatile " : "", type, buffer_name(number));
      } else {
        parameters += fmt::format("    const {}* __restrict__ {},\n", type, buffer_name(number));
      }
    }
    for (int number = 0; number < kernel_.argument_count; ++number) parameters += fmt::format("    i64 a{},\n", number);
    emit_body(kernel_.body, {});
    return fmt::format(
        "// {}\n{}\nextern \"C\" __global__ void __launch_bounds__({}{}) {}(\n{}    i64* status) {{\n{}}}\n",
        kernel_.summary, prelude_.text(), kernel_.threads, kernel_.crowd > 0 ? fmt::format(", {}", kernel_.crowd) : "",
        runtime::kernel_symbol, parameters, code_);
  }

 private:
  struct Uses {
    int count = 0;
    /// That of the last use.
    const Body* body = nullptr;
  };

  struct Context {
    /// Every thread of the warp that has not ended comes here.
    bool whole_warp = true;
    /// Threads that leave this place have nothing left to do.
    bool last = true;
  };

  void count_uses(const Body& body) {
    for (const Id id : body) {
      const Instruction& instruction = kernel_[id];
      // A loop's bounds are read at every step.
      const Body* place = instruction.code == Code::For ? &instruction.body : &body;
      for (const Id operand : instruction.operands) uses_[operand] = {uses_[operand].count + 1, place};
      count_uses(instruction.body);
      count_uses(instruction.otherwise);
    }
  }

  void line(std::string_view text) { code_.append(indent_, ' ').append(text).append("\n"); }
  const Expression& operand(Id id, std::size_t place) const { return expressions_[kernel_[id].operands[place]]; }

  std::string buffer_name(int number) const {
    return fmt::format("{}{}", kernel_.buffers[number].shared ? 's' : 'b', number);
  }

  void name(Id id, std::string_view type, std::string_view text) {
    expressions_[id] = {fmt::format("v{}", id)};
    line(fmt::format("const {} v{} = {};", type, id, text));
  }
  void name(Id id, std::string_view text) { name(id, name_of(kernel_[id].type), text); }

  void emit_body(const Body& body, Context context) {
    for (const Id id : body) {
      const bool inlinable = uses_[id].count == 1 && uses_[id].body == &body;
      emit(id, inlinable, {context.whole_warp, context.last && id == body.back()});
    }
  }

  void emit_nested(const Body& body, Context context) {
    indent_ += 2;
    emit_body(body, context);
    indent_ -= 2;
  }

  void emit(Id id, bool inlinable, Context context) {
    const Instruction& instruction = kernel_[id];
    switch (instruction.code) {
      case Code::Constant: expressions_[id] = literal_text(instruction.literal); return;
      case Code::Argument: return name(id, fmt::format("a{}", instruction.number));
      case Code::Thread: return name(id, "threadIdx.x");
      case Code::Block: return name(id, "blockIdx.x");
      case Code::BlockCount: return name(id, "gridDim.x");
      case Code::Scalar: return emit_scalar(id, inlinable);
      case Code::Load: return emit_load(id);
      case Code::Element: expressions_[id] = element(instruction); return;
      case Code::Store: return emit_store(id);
      case Code::Accumulate: return emit_accumulate(id);
      case Code::Prefetch: return line(fmt::format(R"(asm volatile("prefetch.L1 [%0];" :: "l"({}));)", address(id)));
      case Code::Variable:
        expressions_[id] = {fmt::format("r{}", id)};
        return line(fmt::format("{} r{} = {};", name_of(instruction.type), id, operand(id, 0).text));
      case Code::Read: return name(id, operand(id, 0).text);
      case Code::Assign: return line(fmt::format("{} = {};", operand(id, 0).text, operand(id, 1).text));
      case Code::For: return emit_for(id, context);
      case Code::If: return emit_if(id, context);
      case Code::Break: return line(fmt::format("if ({}) break;", operand(id, 0).text));
      case Code::Fail: return emit_fail(id);
      case Code::Exit: return line("return;");
      case Code::Shuffle: return emit_shuffle(id, "__shfl_sync", operand(id, 1).text, context);
      case Code::ShuffleXor: return emit_shuffle(id, "__shfl_xor_sync", std::to_string(instruction.number), context);
      case Code::Fence: return line(prelude_.call("fence", "") + ';');
      case Code::Barrier:
        return line(instruction.count > warp ? "__syncthreads();"
                                             : fmt::format("__syncwarp({});", members(instruction.count, context)));
    }
  }

  void emit_scalar(Id id, bool inlinable) {
    const Instruction& instruction = kernel_[id];
    std::vector<Operand> operands;
    for (const Id operand : instruction.operands) {
      const bool is_constant = kernel_[operand].code == Code::Constant;
      operands.push_back({expressions_[operand], is_constant ? &kernel_[operand].literal : nullptr});
    }
    const DType from = kernel_[instruction.operands.back()].type;
    Expression result = apply(prelude_, *instruction.op, from, instruction.type, operands);
    if (inlinable && instruction.op->cost <= inlined_cost && result.text.size() <= inlined_length) {
      expressions_[id] = std::move(result);
    } else {
      name(id, result.text);
    }
  }

  /// A constant term is added to the pointer, not to the offset, so that it can be part of the instruction: the
  /// compiler cannot move it there itself, not knowing that the sum does not wrap.
  std::string address(Id id) const {
    const Instruction& access = kernel_[id];
    const Instruction& offset = kernel_[access.operands[0]];
    const std::string buffer = buffer_name(access.number);
    if (offset.code == Code::Scalar && (offset.op->core == ir::Core::Add || offset.op->core == ir::Core::Sub)) {
      const bool adds = offset.op->core == ir::Core::Add;
      const std::size_t place = adds && kernel_[offset.operands[0]].code == Code::Constant ? 0 : 1;
      const Instruction& term = kernel_[offset.operands[place]];
      const std::int64_t amount = term.code == Code::Constant ? term.literal.to_integer() : displacement_limit;
      if (amount > -displacement_limit && amount < displacement_limit) {
        return fmt::format("{} + {} {} {}", buffer, expressions_[offset.operands[1 - place]].operand(),
                           adds ? '+' : '-', amount);
      }
    }
    return fmt::format("{} + {}", buffer, operand(id, 0).operand());
  }

  DType element_type(const Instruction& access) const { return kernel_.buffers[access.number].type; }

  void emit_load(Id id) {
    const Instruction& load = kernel_[id];
    if (load.count == 1) return name(id, fmt::format("*({})", address(id)));
    const Pack pack(element_type(load), load.count);
    name(id, pack.name, fmt::format("*(const {}*)({})", pack.name, address(id)));
  }

  Expression element(const Instruction& instruction) const {
    const Instruction& load = kernel_[instruction.operands[0]];
    const DType type = element_type(load);
    const Pack pack(type, load.count);
    const std::string field = expressions_[instruction.operands[0]].text + '.' + pack.field_of(instruction.number);
    if (pack.per_field == 1) return {field};
    const int shift = pack.shift_of(instruction.number);
    return {fmt::format("{}({} >> {}{})", name_of(type), field, shift, type == boolean ? " & 1" : "")};
  }

  void emit_store(Id id) {
    const Instruction& store = kernel_[id];
    const int count = static_cast<int>(store.operands.size()) - 1;
    if (count == 1) return line(fmt::format("*({}) = {};", address(id), operand(id, 1).text));
    const Pack pack(element_type(store), count);
    std::string fields;
    for (int i = 0; i < count; ++i) {
      if (i > 0) fields += pack.shift_of(i) == 0 ? ", " : " | ";
      const std::string& value = operand(id, i + 1).text;
      fields += pack.per_field == 1 ? value : fmt::format("u32(u{}({})) << {}", pack.bits, value, pack.shift_of(i));
    }
    line(fmt::format("*({0}*)({1}) = {0}{{{2}}};", pack.name, address(id), fields));
  }

  void emit_accumulate(Id id) {
    const Instruction& instruction = kernel_[id];
    const DType type = element_type(instruction);
    const bool adds = instruction.op->core == ir::Core::Add;
    ir::expect(ir::byte_width(type) >= 4 && (adds || ir::is_integer(type)),
               "the GPU has no atomic for an accumulation");
    const std::string arguments = address(id) + ", " + operand(id, 1).text;
    if (type == f32) return line(prelude_.call("add_atomically", arguments) + ';');
    if (type == i64 && adds) return line(fmt::format("atomicAdd((u64*)({}), {});", address(id), operand(id, 1).text));
    line(fmt::format("{}({});", adds ? "atomicAdd" : "atomicMax", arguments));
  }

  /// Threads that part from the rest only to end do not split the warp, since group operations wait for no ended
  /// thread.
  bool keeps_warp_whole(Id id, Context context) const {
    return context.whole_warp && (!divergence_.diverges(id) || (context.last && kernel_[id].otherwise.empty()));
  }

  void emit_for(Id id, Context context) {
    const Instruction& loop = kernel_[id];
    expressions_[id] = {fmt::format("k{}", id)};
    // NVRTC 13.0 takes a trip count such as min(a, b) for a multiple of 2^32 - 1, and so of 3 and of 5. Unrolled by
    // such a factor, the loop would run past its end.
    const bool is_fixed = kernel_[loop.operands[1]].code == Code::Constant;
    const auto factor = static_cast<unsigned>(loop.count);
    if (factor != 0) line(fmt::format("#pragma unroll {}", is_fixed ? factor : std::bit_floor(factor + (factor / 3))));
    line(fmt::format("for ({0} k{1} = {2}; k{1} < {3}; k{1} += {4}) {{", name_of(loop.type), id, operand(id, 0).text,
                     operand(id, 1).operand(), operand(id, 2).text));
    emit_nested(loop.body, {keeps_warp_whole(id, context), false});
    line("}");
  }

  void emit_if(Id id, Context context) {
    const Instruction& branch = kernel_[id];
    const bool fails = std::any_of(branch.body.begin(), branch.body.end(),
                                   [&](Id inner) { return kernel_[inner].code == Code::Fail; });
    const std::string& condition = operand(id, 0).text;
    line(fails ? fmt::format("if (__builtin_expect({}, false)) {{", condition) : fmt::format("if ({}) {{", condition));
    const Context inside{keeps_warp_whole(id, context), context.last};
    emit_nested(branch.body, inside);
    if (!branch.otherwise.empty()) {
      line("} else {");
      emit_nested(branch.otherwise, inside);
    }
    line("}");
  }

  /// It calls no function, since a call could give the whole kernel a stack frame.
  void emit_fail(Id id) {
    std::string details;
    for (std::size_t i = 0; i < kernel_[id].operands.size(); ++i) {
      details += fmt::format(" status[{}] = {};", i + 1, operand(id, i).text);
    }
    line(fmt::format("if ({}) {{{} }}", prelude_.call("claim", fmt::format("status, {}", kernel_[id].number + 1)),
                     details));
  }

  /// The threads that a group operation waits for. A constant mask is much the fastest.
  static std::string members(int group, Context context) {
    if (group == warp || context.whole_warp) return "0xffffffffu";
    return fmt::format("{:#x}u << (threadIdx.x & {})", (1U << group) - 1, warp - group);
  }

  void emit_shuffle(Id id, std::string_view function, const std::string& lane, Context context) {
    const Instruction& shuffle = kernel_[id];
    ir::expect(shuffle.count <= warp, "a shuffle on the GPU stays within a warp");
    const std::string& value = operand(id, 0).text;
    name(id, fmt::format("{}({}, {}, {}, {})", function, members(shuffle.count, context),
                         ir::byte_width(shuffle.type) < 4 ? "i32(" + value + ')' : value, lane, shuffle.count));
  }

  const kernel::Kernel& kernel_;
  Divergence divergence_;
  Prelude prelude_;
  std::vector<Expression> expressions_;
  std::vector<Uses> uses_;
  std::string code_;
  std::size_t indent_ = 2;
};

}  // namespace

std::string emit_cuda(const kernel::Kernel& kernel) { return Emitter(kernel).source(); }

}  // namespace abreast::codegen::cuda
