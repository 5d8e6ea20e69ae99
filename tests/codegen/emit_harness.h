// Builds kernels exactly as written, with no simplification, and runs them on the CPU.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "codegen/backend.h"
#include "ir/failure.h"
#include "ir/interruption.h"

namespace abreast::codegen::emit_test {

using ir::Core;
using ir::Literal;
using kernel::Code;
using kernel::Id;

class Sketch {
 public:
  explicit Sketch(int threads, DType index_type = i64) {
    kernel_.threads = threads;
    kernel_.index_type = index_type;
    thread = add({.code = Code::Thread, .type = index_type});
    block = add({.code = Code::Block, .type = index_type});
    step = plus(times(block, index(threads)), thread);
  }

  const kernel::Kernel& kernel() const { return kernel_; }
  DType type_of(Id id) const { return kernel_[id].type; }

  int buffer(DType type, bool written, bool shared = false) {
    kernel_.buffers.push_back({type, shared, written});
    return static_cast<int>(kernel_.buffers.size()) - 1;
  }
  Id add(kernel::Instruction instruction) {
    kernel_.instructions.push_back(std::move(instruction));
    kernel_.body.push_back(static_cast<Id>(kernel_.instructions.size()) - 1);
    return kernel_.body.back();
  }

  Id constant(Literal value) { return add({.code = Code::Constant, .type = value.type(), .literal = value}); }
  Id index(std::int64_t value) { return constant(Literal::integer(kernel_.index_type, value)); }
  Id argument() {
    return add({.code = Code::Argument, .type = kernel_.index_type, .number = kernel_.argument_count++});
  }

  Id apply(const ir::ScalarOp& op, DType result, std::vector<Id> operands) {
    return add({.code = Code::Scalar, .type = result, .operands = std::move(operands), .op = &op});
  }
  Id apply(Core core, const std::vector<Id>& operands) {
    const ir::ScalarOp& op = ir::scalar_op(core);
    return apply(op, op.predicate ? boolean : type_of(operands.back()), operands);
  }
  Id cast(Id value, DType type) { return apply(ir::scalar_op(Core::Cast), type, {value}); }
  Id plus(Id a, Id b) { return apply(Core::Add, {a, b}); }
  Id times(Id a, Id b) { return apply(Core::Mul, {a, b}); }
  Id less(Id a, Id b) { return apply(Core::Less, {a, b}); }

  Id load(int buffer, Id offset, int count = 1) {
    return add({.code = Code::Load,
                .type = kernel_.buffers[buffer].type,
                .operands = {offset},
                .number = buffer,
                .count = count});
  }
  std::vector<Id> load_row(int buffer, Id offset, int count) {
    const Id row = load(buffer, offset, count);
    std::vector<Id> elements(count, row);
    for (int i = 0; count > 1 && i < count; ++i) {
      elements[i] = add({.code = Code::Element, .type = type_of(row), .operands = {row}, .number = i});
    }
    return elements;
  }
  void store(int buffer, Id offset, std::vector<Id> values) {
    const int count = static_cast<int>(values.size());
    values.insert(values.begin(), offset);
    add({.code = Code::Store, .type = type_of(values[1]), .operands = values, .number = buffer, .count = count});
  }
  void accumulate(Core core, int buffer, Id offset, Id value) {
    add({.code = Code::Accumulate,
         .type = type_of(value),
         .operands = {offset, value},
         .op = &ir::scalar_op(core),
         .number = buffer});
  }

  Id variable(Id initial) { return add({.code = Code::Variable, .type = type_of(initial), .operands = {initial}}); }
  Id read(Id variable) { return add({.code = Code::Read, .type = type_of(variable), .operands = {variable}}); }
  void assign(Id variable, Id value) { add({.code = Code::Assign, .operands = {variable, value}}); }
  void increase(Id variable, Id amount) { assign(variable, plus(read(variable), amount)); }

  Id loop(Id first, Id end, Id stride, const std::function<void(Id)>& body, int unroll = 1) {
    const Id id = add({.code = Code::For, .type = type_of(first), .operands = {first, end, stride}, .count = unroll});
    kernel::Body inner = nested([&] { body(id); });
    kernel_.instructions[id].body = std::move(inner);
    return id;
  }
  Id when(Id condition, const std::function<void()>& body, const std::function<void()>& otherwise = [] {}) {
    return add({.code = Code::If, .operands = {condition}, .body = nested(body), .otherwise = nested(otherwise)});
  }
  void leave_if(Id condition) { add({.code = Code::Break, .operands = {condition}}); }

  Id shuffle(Id value, Id lane, int group) {
    return add({.code = Code::Shuffle, .type = type_of(value), .operands = {value, cast(lane, i32)}, .count = group});
  }
  Id shuffle_xor(Id value, int bits, int group) {
    return add({.code = Code::ShuffleXor, .type = type_of(value), .operands = {value}, .number = bits, .count = group});
  }

  /// `step` is the thread's place in the grid.
  Id thread, block, step;

 private:
  kernel::Body nested(const std::function<void()>& build) {
    kernel::Body outer = std::exchange(kernel_.body, {});
    build();
    return std::exchange(kernel_.body, std::move(outer));
  }

  kernel::Kernel kernel_;
};

/// Zeroed elements that end at a page which cannot be touched, so that an access past them crashes.
class Memory {
 public:
  Memory(DType type, std::int64_t count) : type_(type), width_(ir::byte_width(type)), count_(count) {
    const std::int64_t page = sysconf(_SC_PAGESIZE);
    const std::int64_t usable = ((count * width_ / page) + 1) * page;
    void* pages = mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pages_.reset(pages, [=](void* start) { munmap(start, usable + page); });
    std::byte* end = static_cast<std::byte*>(pages) + usable;
    mprotect(end, page, PROT_NONE);
    data_ = end - (count * width_);
  }
  Memory(DType type, const std::vector<std::int64_t>& values) : Memory(type, std::ssize(values)) {
    for (std::int64_t i = 0; i < count_; ++i) set(i, Literal::integer(type, values[i]));
  }

  std::byte* data() const { return data_; }
  void set(std::int64_t place, Literal value) {
    const std::uint64_t bits = value.bits();
    std::memcpy(data_ + (place * width_), &bits, width_);
  }
  Literal get(std::int64_t place) const {
    std::uint64_t bits = 0;
    std::memcpy(&bits, data_ + (place * width_), width_);
    return Literal::from_bits(type_, bits);
  }
  std::vector<std::int64_t> integers() const {
    std::vector<std::int64_t> values(count_);
    for (std::int64_t i = 0; i < count_; ++i) values[i] = get(i).to_integer();
    return values;
  }

 private:
  DType type_;
  std::int64_t width_, count_;
  std::shared_ptr<void> pages_;
  std::byte* data_ = nullptr;
};

/// The width of the registers, and the lanes in a block.
struct Machine {
  int vector_bytes = 32;
  int threads = 8;

  bool is_present() const {
#ifdef __x86_64__
    if (vector_bytes == 64) return __builtin_cpu_supports("avx512f") != 0;
    if (vector_bytes == 32) return __builtin_cpu_supports("avx2") != 0;
#endif
    return vector_bytes == 16;
  }
  std::shared_ptr<const Backend> backend() const { return backend_for({.vector_bytes = vector_bytes}); }

  friend std::ostream& operator<<(std::ostream& out, const Machine& machine) {
    return out << machine.threads << "_lanes_" << machine.vector_bytes << "_bytes";
  }
};

using Status = std::array<std::int64_t, 1 + ir::Failure::max_details>;

class Program {
 public:
  Program(const Sketch& sketch, const Machine& machine) : threads_(sketch.kernel().threads) {
    const auto backend = machine.backend();
    code_ = backend->link(backend->compile(backend->emit(sketch.kernel())));
  }

  /// Runs enough blocks for so many steps.
  Status run(std::int64_t steps, const std::vector<Memory>& memories,
             const std::vector<std::int64_t>& scalars = {}) const {
    std::vector<void*> buffers;
    buffers.reserve(memories.size());
    for (const Memory& memory : memories) buffers.push_back(memory.data());
    const Memory shared(u8, 1 << 16);
    const std::int64_t blocks = (steps + threads_ - 1) / threads_;
    Status status{};
    code_.entry(buffers.data(), scalars.data(), status.data(), shared.data(), 0, blocks, blocks, &ir::stop_flag());
    return status;
  }

 private:
  int threads_;
  runtime::HostCode code_;
};

inline constexpr std::array every_type{boolean, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64};

}  // namespace abreast::codegen::emit_test
