// A prepared call: what to allocate, launch and check. The runtime follows it and chooses nothing.
//
// A plan works on two tables. Slots hold integers: every Size here is over symbols whose ids are slot numbers.
// Buffers hold memory on the plan's device: the first are the arguments, in order.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/failure.h"
#include "ir/literal.h"
#include "ir/size.h"
#include "runtime/toolchain.h"

namespace abreast::runtime {

using ir::Size;

/// The slots that describe one argument, as it lies on the plan's device. They come first in the table, and are the
/// same for all plans of a function. The argument's buffer points at its first element; strides may be negative.
struct ArgumentSlots {
  int first = 0;
  int rank = 0;
  /// It is an integer scalar that sizes depend on, so its value is read on the host and it has no buffer.
  bool by_value = false;

  int extent(int axis) const { return first + axis; }
  /// In elements.
  int stride(int axis) const { return first + rank + axis; }
  /// The value if `by_value`, or else the address modulo 16.
  int detail() const { return first + (2 * rank); }
  int end() const { return detail() + 1; }
};

struct Command;
using Commands = std::vector<Command>;

/// A batch of matrices (or of vectors, as rows) in a buffer, by rows unless transposed. All in elements.
struct MatrixOperand {
  int buffer = 0;
  Size offset = 0, leading = 0, batch_stride = 0;
  bool transposed = false;
};

namespace command {

/// Aligned to at least 64 bytes. Fails, naming `op`, if the size overflows or there is no room.
struct Allocate {
  int buffer = 0;
  DType dtype = f64;
  ir::Shape shape;
  std::string op;
  bool zeroed = false;
};
struct Release {
  int buffer = 0;
};
/// Hands the memory of each `from` to its `to`, all at once.
struct Move {
  std::vector<int> from, to;
};
/// Does nothing if there are no blocks.
struct Launch {
  int kernel = 0;
  Size blocks = 0;
  Size shared_bytes = 0;
  std::vector<int> buffers;
  std::vector<Size> scalars;
  /// CPU: the fewest blocks that are worth a task of their own. Blocks run in order if that is all of them.
  Size grain = 1;
  /// For the profiler: the bytes that it must read and write, and its schedule in words.
  Size bytes = 0;
  std::string description;
};
/// Fails unless `nonnegative` is at least zero.
struct Check {
  Size nonnegative;
  ir::Failure failure;
  std::vector<Size> details;
};
struct SetSlot {
  int slot = 0;
  Size value;
};
/// Waits for an i64 scalar in a buffer and puts it in a slot.
struct ReadBack {
  int buffer = 0;
  int slot = 0;
};
/// Counts `index_slot` from 0, ending early after a step that leaves `stop` nonzero. The slot then holds the number
/// of steps run.
struct Loop {
  int index_slot = 0;
  Size trips;
  Commands body;
  Size stop = 0;
  /// `stop` is the last state of a loop with the role ir::op::Loop::Role::Attempts.
  bool attempts = false;
};
struct Branch {
  Size condition;
  Commands if_nonzero, if_zero;
};
/// c[m, n] = a[m, k] b[k, n] for each of `batch` items, by BLAS. Any extent may be 0, and so may the batch stride of
/// a or b. c is dense.
struct MatrixProduct {
  DType dtype = f64;
  Size batch, m, n, k;
  MatrixOperand a, b;
  int c = 0;
};
/// An ir::op::Linalg on `batch` matrices of m rows and n columns (with k right-hand sides), by LAPACK or its GPU
/// counterparts, with that op's operands, results and meaning. All buffers are dense and by rows; the results are
/// allocated already, and the operands are left unchanged. An Svd may have only its first result.
struct Factorisation {
  enum class Kind : std::uint8_t { Inverse, SolveTriangular, Cholesky, Lu, Qr, Eigh, Svd };
  Kind kind = Kind::Inverse;
  DType dtype = f64;
  bool lower = false, unit = false;
  Size batch, m, n, k;
  std::vector<int> operands, results;
};
/// An ir::op::Fourier on `batch` dense rows, by FFTW or cuFFT. The result is allocated already. ToReal overwrites its
/// operand, whose entries that are their own mirror images must be real.
struct Fourier {
  enum class Kind : std::uint8_t { Forward, Backward, FromReal, ToReal };
  Kind kind = Kind::Forward;
  DType dtype = f64;
  Size batch, length;
  int operand = 0, result = 0;
};

}  // namespace command

struct Command {
  std::variant<command::Allocate, command::Release, command::Move, command::Launch, command::Check, command::SetSlot,
               command::ReadBack, command::Loop, command::Branch, command::MatrixProduct, command::Factorisation,
               command::Fourier>
      action;
};

struct Plan {
  struct Constant {
    int buffer = 0;
    std::shared_ptr<const ir::Array> data;
  };
  /// Dense, by rows, in a buffer that the plan allocated and that no other output has.
  struct Output {
    int buffer = 0;
    DType dtype = f64;
    ir::Shape shape;
  };

  /// The plan serves a call if each of these, over the arguments' slots, is at least zero (and does not overflow).
  std::vector<Size> guards;
  int slot_count = 0;
  int buffer_count = 0;
  std::vector<Constant> constants;
  std::vector<KernelSource> kernels;
  /// What a kernel reports by number.
  std::vector<ir::Failure> failures;
  Commands commands;
  std::vector<Output> outputs;
};

}  // namespace abreast::runtime
