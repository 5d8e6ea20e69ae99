// The kernel IR: the program of one thread, in a grid of blocks of threads.
//
// On the GPU these are CUDA's threads and blocks. On the CPU a block is one vector and its threads are the SIMD
// lanes, which run in lock step under masks. Control flow is structured, and a value is visible after its definition
// in its own body and the bodies within that.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/literal.h"
#include "ir/scalar_op.h"

namespace abreast::codegen::kernel {

/// An instruction's place in Kernel::instructions, and the name of its value.
using Id = std::int32_t;
using Body = std::vector<Id>;

enum class Code : std::uint8_t {
  // Values.
  Constant,  // `literal`
  Argument,  // the launch's scalar `number`, in the instruction's integer type
  Thread,    // the thread's place in its block, in the index type; likewise the next two
  Block,
  BlockCount,
  Scalar,  // (operands...): `op`, a core op or one with a function on this back end

  // Memory. Offsets count elements of the buffer `number`, are in the index type and may be negative.
  Load,  // (offset): `count` consecutive elements. If that is one, it is the value; if more, Element picks from them.
  Element,  // (load): its element `number`
  Store,    // (offset, values...): consecutive elements. Threads that store to one place store the same value, except
            // on the CPU, where the highest lane wins.
  Accumulate,  // (offset, value): combines by `op` (Add or Max), counting every thread. Atomic on the GPU, for types of
  // 4 and 8 bytes (Max: integers). On the CPU lanes go in order, and blocks that run at once must not meet.
  Prefetch,  // (offset): a hint that this element, which exists, will soon be loaded

  // Each thread's own variables.
  Variable,  // (initial value)
  Read,      // (variable): its value now
  Assign,    // (variable, value)

  // Control.
  For,    // (first, end, step >= 0): runs `body` with this instruction's value as the counter. `count` is how far it
          // is worth unrolling; 0 leaves that to the compiler.
  If,     // (condition): `body`, or `otherwise`
  Break,  // (condition): threads for which it holds leave the For, in whose own body this stands
  Fail,   // (i64 details...): reports the failure `number`, and goes on
  Exit,   // Follows a Fail. The thread ends, and other threads may end too.

  // Groups: aligned runs of `count` threads, a power of two. All threads of a group reach these together, though
  // other groups may not.
  Shuffle,     // (value, i32 lane): the value in that lane of the group. On the GPU, count <= 32.
  ShuffleXor,  // (value): the value in the lane whose number differs by the bits of `number`. Likewise.
  Barrier,     // The group's earlier stores become visible to it. On the GPU, count <= 32 or the whole block.

  // GPU only. What the thread has seen stored becomes visible to whichever thread sees a later change of its to a
  // polled buffer, and then passes a Fence too.
  Fence,
};

struct Instruction {
  Code code = Code::Constant;
  /// Of the value, or of the elements stored.
  DType type = i64;
  std::vector<Id> operands = {};
  const ir::ScalarOp* op = nullptr;
  ir::Literal literal = {};
  int number = 0;
  int count = 1;
  Body body = {}, otherwise = {};
};

struct Buffer {
  DType type = f64;
  /// It starts at the block's shared memory, as all such buffers do, and is no parameter. The parts used through
  /// different buffers do not overlap.
  bool shared = false;
  /// If not, nothing changes it while the kernel runs.
  bool written = false;
  /// GPU only. Blocks watch it for one another's stores, so each access goes to memory, whole and by itself.
  bool polled = false;
};

/// On the GPU, an access to several elements is 8 or 16 bytes wide and aligned to its width. On the CPU it has any
/// length up to 64 elements and only their own alignment.
struct Kernel {
  /// Some are in no body, and are ignored.
  std::vector<Instruction> instructions;
  Body body;
  /// Those that are not shared are the launch's buffers, in order.
  std::vector<Buffer> buffers;
  int argument_count = 0;
  /// In a block; a power of two. On the CPU it may be 1, or several registers wide.
  int threads = 1;
  /// If not 0, the blocks that a multiprocessor runs at once. The assembler gives each its share of the registers.
  int crowd = 0;
  /// i32 or i64. Arithmetic in it wraps like any other, but offsets that are used never overflow.
  DType index_type = i64;
  /// What the kernel does, for a comment. It holds no text of the user's.
  std::string summary;

  const Instruction& operator[](Id id) const { return instructions[static_cast<std::size_t>(id)]; }
};

}  // namespace abreast::codegen::kernel
