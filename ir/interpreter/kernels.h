// The interpreter's ops on whole arrays. Each fills results that arrive zeroed and in their final shape.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

#include "ir/graph.h"

namespace abreast::ir::interpreter {

/// One evaluation of a node.
struct Call {
  std::vector<const Array*> operands;
  std::vector<Array> results;
  std::function<std::int64_t(const Size&)> size;
};

// elements.cpp
void run(const op::SizeValue& op, Call& call);
void run(const op::Iota& op, Call& call);
void run(const op::Scalar& op, Call& call);
void run(const op::View& op, Call& call);
void run(const op::Reshape& op, Call& call);
void run(const op::Concat& op, Call& call);
void run(const op::Update& op, Call& call);
void run(const op::Index& op, Call& call);
void run(const op::Gather& op, Call& call);
void run(const op::Scatter& op, Call& call);

// reductions.cpp
void run(const op::Reduce& op, Call& call);
void run(const op::Prefix& op, Call& call);
void run(const op::Argsort& op, Call& call);
void run(const op::MatMul& op, Call& call);

// fourier.cpp
void run(const op::Fourier& op, Call& call);

// linalg.cpp
void run(const op::Linalg& op, Call& call);

/// Sums, products and linear algebra are computed in these, and rounded or wrapped once at the end.
using Real = long double;
using Word = std::uint64_t;

template <class Number>
Number load(const Array& x, std::int64_t position) {
  if constexpr (std::is_same_v<Number, Real>) return x.get(position).to_real();
  return static_cast<Number>(x.get(position).to_integer());
}

inline void store(Array& x, std::int64_t position, Real value) {
  x.set(position, Literal::real(x.type, static_cast<double>(value)));
}

inline void store(Array& x, std::int64_t position, Word value) {
  x.set(position, Literal::integer(x.type, static_cast<std::int64_t>(value)));
}

/// The number of elements in the axes from `first` up to `end`.
inline std::int64_t count_in(const Array& x, std::size_t first, std::size_t end) {
  std::int64_t count = 1;
  for (std::size_t axis = first; axis < end; ++axis) count *= x.shape[axis];
  return count;
}

/// Copies consecutive elements.
void copy(const Array& from, std::int64_t source, Array& to, std::int64_t target, std::int64_t count);

}  // namespace abreast::ir::interpreter
