// Builds a kernel. Scalar ops are folded, numbered by value and placed outside the loops that they do not vary in.
// Positions stay Sizes until they are needed as values, so that address arithmetic is simplified as polynomials.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "codegen/kernel/kernel.h"
#include "codegen/kernel/memory.h"
#include "codegen/size_facts.h"
#include "ir/target.h"

namespace abreast::codegen::kernel {

using ir::Core;

/// A kernel, with what its launch needs.
struct Built {
  Kernel kernel;
  std::vector<Size> arguments;
  /// One for each of the kernel's buffers; only the space, buffer and misalignment count.
  std::vector<Memory> buffers;
  /// The offset of each Load and Store.
  std::unordered_map<Id, Size> offsets;
  /// For estimates: how often the body of each For, and of each If that is rarely taken, runs when it is reached.
  std::unordered_map<Id, Size> runs;
};

class Builder {
 public:
  using Action = std::function<void()>;

  Builder(const ir::Target& target, SizeFacts& facts, int threads, DType index_type);

  const ir::Target& target() const { return target_; }
  SizeFacts& facts() { return facts_; }
  int threads() const { return built_.kernel.threads; }
  DType type(Id value) const { return built_.kernel[value].type; }
  std::optional<ir::Literal> constant_of(Id value) const;
  /// Whether the value may be used here.
  bool visible(Id value) const { return bodies_[body_of_[value]].open; }
  /// A value that is visible for as long as what is built now is.
  Id marker() { return append({}); }
  /// How many instructions one thread runs in what is built so far, roughly.
  double work() const { return work_; }
  /// How often one thread runs what is built now.
  double frequency() const { return bodies_[open_.back()].frequency; }

  // Scalars.
  Id constant(ir::Literal value);
  Id constant(DType type, double value) { return constant(ir::Literal::real(type, value)); }
  /// Expands the op if the target lacks it. `result` matters to Cast and Bitcast only.
  Id apply(const ir::ScalarOp& op, std::vector<Id> operands, DType result = f64);
  Id apply(Core core, std::vector<Id> operands) { return apply(ir::scalar_op(core), std::move(operands)); }
  Id cast(Id x, DType type) { return apply(ir::scalar_op(Core::Cast), {x}, type); }
  Id bitcast(Id x, DType type) { return apply(ir::scalar_op(Core::Bitcast), {x}, type); }
  Id add(Id a, Id b) { return apply(Core::Add, {a, b}); }
  Id sub(Id a, Id b) { return apply(Core::Sub, {a, b}); }
  Id mul(Id a, Id b) { return apply(Core::Mul, {a, b}); }
  Id div(Id a, Id b) { return apply(Core::Div, {a, b}); }
  Id abs(Id a) { return apply(Core::Abs, {a}); }
  Id both(Id a, Id b) { return apply(Core::And, {a, b}); }
  Id either(Id a, Id b) { return apply(Core::Or, {a, b}); }
  Id negate(Id condition) { return apply(Core::Not, {condition}); }
  Id select(Id condition, Id a, Id b) { return apply(Core::Select, {condition, a, b}); }

  // Sizes.
  Size thread();
  Size block();
  Size block_count();
  /// The size as a value of the index type.
  Id index(const Size& size) { return materialise(size, built_.kernel.index_type); }
  /// The size as an i64 value, and back.
  Id integer(const Size& size);
  Size as_size(Id value);
  /// From now on, `as_size` gives only sizes that `integer` is yet to be given.
  void forget_sizes_of_values() { sizes_.clear(); }
  /// An i64 value that is known to lie in [0, upper], as the same size each time.
  Size bounded_size(Id value, const Size& upper);
  /// An integer value that is known to lie in [lower, upper], where lower >= 0.
  Size position(Id value, const Size& lower, const Size& upper);
  /// The same size as one symbol, whose parts no later arithmetic looks into.
  Size position(const Size& size, const Size& upper) { return position(index(size), 0, upper); }
  Id is_less(const Size& a, const Size& b);
  Id is_equal(const Size& a, const Size& b);
  /// Notes a size that the index type must hold.
  void needs_range(const Size& size);
  bool index_type_suffices() const { return index_type_suffices_; }

  // Memory. The elements are those at the memory's offset.
  Id load(const Memory& place);
  void store(const Memory& place, Id value);
  void accumulate(const Memory& memory, Core how, Id value);
  void prefetch(const Memory& memory);
  /// Must precede the first load from a plan's buffer that is read and then stored to.
  void will_change(const Memory& memory) { built_.kernel.buffers[buffer_of(memory)].written = true; }
  /// Likewise for a buffer through which blocks signal to one another.
  void will_poll(const Memory& memory);
  /// Loads and stores go where this sends them, until it is replaced.
  void redirect(std::function<Memory(const Memory&)> place) { redirect_ = std::move(place); }
  Id variable(Id initial);
  Id read(Id variable);
  void assign(Id variable, Id value);

  // Control.
  void when(Id condition, const Action& then, const Action& otherwise = nullptr);
  /// For what almost never happens, and so has no part in estimates.
  void rarely(Id condition, const Action& then);
  /// Evaluates only the side that is chosen.
  Id choose(Id condition, DType type, const std::function<Id()>& then, const std::function<Id()>& otherwise);
  /// With no `unroll`, the cost model chooses by the size of the body. `expected` stands for the trips in estimates.
  void loop(const Size& trips, const std::function<void(const Size&)>& body, std::optional<int> unroll = std::nullopt,
            const std::optional<Size>& expected = std::nullopt);
  void break_if(Id condition);
  /// Runs the body until the condition that it gives holds.
  void repeat_until(const std::function<Id()>& body);
  void fail(int failure, std::vector<Id> details);
  void exit();

  // Groups of `lanes` threads.
  Id shuffle(Id value, const Size& lane, int lanes);
  Id shuffle_xor(Id value, int bits, int lanes);
  void barrier(int lanes);
  void fence() { append({.code = Code::Fence}); }

  /// Drops dead code, and the arguments and buffers that only it used.
  Built finish() &&;

 private:
  struct BodyInProgress {
    Body instructions;
    std::size_t depth = 0;
    /// Nothing is moved above this depth, which is that of the innermost branch.
    std::size_t floor = 0;
    double frequency = 1;
    bool open = true;
  };
  /// What tells numbered instructions apart.
  struct Key {
    Code code;
    DType type;
    int number;
    const ir::ScalarOp* op;
    std::uint64_t bits;
    std::array<Id, 3> operands;
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };

  Id create(Instruction instruction, int body);
  Id append(Instruction instruction);
  /// The visible instruction that equals this one, or else a new one at `depth`.
  Id numbered(Instruction instruction, std::size_t depth);
  std::size_t depth_of(Id value) const { return bodies_[body_of_[value]].depth; }
  Body build_body(bool is_branch, double frequency, const Action& action);
  std::optional<Id> fold(const ir::ScalarOp& op, const std::vector<Id>& operands, DType result);
  Id expand(const ir::ScalarOp& op, const std::vector<Id>& operands);
  int buffer_of(const Memory& memory);

  Id materialise(const Size& size, DType type);
  /// For a size with no constant part.
  Id materialise_terms(const Size& size, DType type);
  Id materialise_host(const Size& size, DType type);
  Id materialise(const ir::Atom& atom, DType type);
  /// The dividend of the block's first thread, if that plainly gives all its threads the same quotient.
  Size first_of_block(const Size& dividend, const Size& divisor);
  /// The narrowest type in which both sizes can be compared or divided.
  DType exact_type(const Size& a, const Size& b);
  Size symbol_for(Id value, bool nonnegative, ir::Bounds range);

  ir::Target target_;
  SizeFacts& facts_;
  Built built_;
  std::vector<BodyInProgress> bodies_;
  std::vector<int> open_;
  std::vector<int> body_of_;
  std::unordered_map<Key, Id, KeyHash> numbers_;
  /// Loads of memory that may change, by buffer and offset, since the last point at which it could have.
  std::map<std::pair<int, Id>, Id> fresh_loads_;
  std::map<std::pair<const ir::ScalarOp*, DType>, ir::Program> expansions_;
  std::unordered_map<std::uint64_t, Id> symbol_values_;
  std::unordered_map<Id, Size> sizes_;
  /// The values of sizes less their constant parts, which neighbouring elements share.
  std::map<DType, std::unordered_map<Size, Id>> sums_;
  std::unordered_set<Size> ranges_needed_;
  std::optional<Size> thread_, block_;
  std::function<Memory(const Memory&)> redirect_;
  double work_ = 0;
  bool index_type_suffices_ = true;
};

}  // namespace abreast::codegen::kernel
