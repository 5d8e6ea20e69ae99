// The graph IR: pure, typed, immutable SSA.
//
// A graph is just the nodes that its outputs reach, so there is no dead code to sweep. A region (a loop's step or a
// branch) uses outer values directly, and a node is evaluated only where something that runs needs it; ir/scope.h
// turns that into a nesting and an order. Any i64 scalar can be a Symbol, so sizes may depend on loop indices or data.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ir/failure.h"
#include "ir/literal.h"
#include "ir/scalar_op.h"
#include "ir/size.h"

namespace abreast::ir {

struct Node;
using NodePtr = std::shared_ptr<const Node>;

struct Type {
  DType dtype = f64;
  Shape shape;
  bool operator==(const Type&) const = default;
};

/// One result of a node.
class Value {
 public:
  Value() = default;
  explicit Value(NodePtr node, int index = 0) : node_(std::move(node)), index_(index) {}

  explicit operator bool() const { return node_ != nullptr; }
  const Node& node() const { return *node_; }
  const NodePtr& node_ptr() const { return node_; }
  int index() const { return index_; }
  /// Unique, and greater than the id of everything that the value depends on.
  std::uint64_t id() const;

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  /// The node's op if it is an `Op`, or else null.
  template <class Op>
  const Op* as() const;
  const Value& operand(std::size_t position) const;

  bool operator==(const Value&) const = default;

 private:
  NodePtr node_;
  int index_ = 0;
};

using Values = std::vector<Value>;

/// Identifies the loop that gives values to a set of Params. In one graph, no two loops share a binder.
using Binder = std::uint64_t;

/// How one axis of a tensor is addressed from the index of a window into it: offset + step * index[axis].
struct AxisMap {
  static constexpr int fixed = -1;  // as `axis`: the position is just `offset`
  Size offset = 0;
  int axis = fixed;
  std::int64_t step = 1;
  bool operator==(const AxisMap&) const = default;
};

/// An associative way to combine tuples of scalars.
enum class Monoid : std::uint8_t {
  Sum,
  Product,
  Min,      // on bool: all
  Max,      // on bool: any
  ArgMin,   // (value, i64 position): NaN wins, then the least value, then the lowest position
  ArgMax,   // likewise
  Moments,  // (count, mean, sum of squared deviations), all of one float type; one sample x is (1, x, 0)
  Affine,   // Prefix only: h -> A h + b, as A's k * k entries by rows, b's k, and perhaps k * k that add to A's
};

enum class Combine : std::uint8_t { Set, Add, Max };

namespace op {

// Leaves.

/// An argument of the program, named by Node::name. Each extent of its type is a constant or an Extent.
struct Input {
  bool operator==(const Input&) const = default;
};
/// An i64 scalar: the length of the input axes whose type it stands in, read from the arguments at each call.
struct Extent {
  bool operator==(const Extent&) const = default;
};
/// A loop's index (position 0, an i64 scalar) or its state number `position - 1`.
struct Param {
  Binder binder = 0;
  int position = 0;
  bool operator==(const Param&) const = default;
};
/// A uniform constant is a scalar under a View.
struct Constant {
  std::shared_ptr<const Array> data;
  bool operator==(const Constant& other) const;
};
/// A size as an i64 scalar.
struct SizeValue {
  Size size;
  bool operator==(const SizeValue&) const = default;
};
/// The i64 vector 0, 1, 2, ...
struct Iota {
  bool operator==(const Iota&) const = default;
};

// Ops whose every element is a simple function of its index.

/// A scalar op on operands of one shape.
struct Scalar {
  const ScalarOp* op = nullptr;
  bool operator==(const Scalar&) const = default;
};
/// (x): any slice, transpose, flip, diagonal or broadcast; one AxisMap for each axis of x. Never out of range.
struct View {
  std::vector<AxisMap> axes;
  /// A user may ask for a derivative by this view, so views of it are not composed with it until `release_views`.
  bool held = false;
  bool operator==(const View&) const = default;
};
/// (x): the same elements in row-major order. The counts are equal.
struct Reshape {
  bool operator==(const Reshape&) const = default;
};
/// (parts...)
struct Concat {
  int axis = 0;
  bool operator==(const Concat&) const = default;
};
/// (x, patch): x with the patch set or added at the View that `axes` describes, in which every axis of the patch
/// appears.
struct Update {
  std::vector<AxisMap> axes;
  Combine combine = Combine::Set;
  bool operator==(const Update&) const = default;
};
/// (i): the i64 values i, counted from `bound` where negative. Fails, with the details (i, window, bound), unless each
/// is then within [0, bound - window].
struct Index {
  Size bound, window;
  Failure failure;
  /// Ends the message by saying where it happened, with a `{}` for each of `steps`.
  std::string place = {};
  std::vector<Size> steps = {};

  /// With its place. The steps follow the other details.
  Failure whole_failure() const { return {failure.kind, failure.message + place}; }
  /// One check may serve for another that was written elsewhere.
  bool operator==(const Index& other) const {
    return bound == other.bound && window == other.window && failure == other.failure && steps == other.steps;
  }
};
/// (x, indices...): k i64 tensors of one shape, never out of range, pick along the first k axes of x.
struct Gather {
  bool operator==(const Gather&) const = default;
};
/// (x): x itself. Fails unless left == right, or left <= right.
struct Require {
  enum class Relation : std::uint8_t { Equal, AtMost };
  Size left;
  Relation relation = Relation::Equal;
  Size right;
  Failure failure;
  std::vector<Size> details;
  bool operator==(const Require&) const = default;
};
/// (x): x itself, with no derivative.
struct StopGradient {
  bool operator==(const StopGradient&) const = default;
};

// Ops that only annotate values. A function takes them out before it is optimised or interpreted.

/// (values..., arguments..., a formal, tangents..., cotangents...) -> the values, with derivatives by the arguments
/// that the user gave: see frontend/grad/custom_rules.h. There is a tangent for each value if `forward`, a cotangent
/// for each argument if `reverse`, and a formal if either.
struct Rules {
  int values = 1, arguments = 0;
  bool forward = false, reverse = false;
  bool operator==(const Rules&) const = default;
};
/// (x, bool scalar, indices of loops...): x itself, which is printed if the scalar is true.
struct Print {
  std::string label;
  /// The last axis of x holds the two parts of complex numbers.
  bool complex = false;
  bool operator==(const Print&) const = default;
};

// Ops that work on whole tensors. Leading axes are batch axes, equal among the operands.

/// (x, patch, indices...): x with the patch combined into the places that Gather would read, in row-major order.
struct Scatter {
  Combine combine = Combine::Add;
  bool unique = false;
  bool operator==(const Scatter&) const = default;
};
/// (tuple...): combines along the last `axes` axes, with one result for each operand. Nothing gives the identity.
struct Reduce {
  Monoid monoid = Monoid::Sum;
  int axes = 1;
  bool operator==(const Reduce&) const = default;
};
/// (tuple...): the inclusive running combination along the last axis, with one result for each operand.
struct Prefix {
  Monoid monoid = Monoid::Sum;
  bool operator==(const Prefix&) const = default;
};
/// (x): the stable ascending i64 order along the last axis, NaN last.
struct Argsort {
  bool operator==(const Argsort&) const = default;
};
/// (x[..., n, parts]): the discrete Fourier transform of a positive length, unscaled. A complex number has 2 parts and
/// a real one 1. A half spectrum has length / 2 + 1 numbers.
struct Fourier {
  enum class Kind : std::uint8_t {
    Forward,   // complex to complex, with exp(-2 pi i j k / length)
    Backward,  // likewise, with the other sign
    FromReal,  // Forward, of reals, to a half spectrum
    ToReal,    // Backward, of a half spectrum, to reals. Entries that are their own mirror images count as real.
  };
  Kind kind = Kind::Forward;
  Size length;
  bool operator==(const Fourier&) const = default;
};
/// (a[..., m, k], b[..., k, n])
struct MatMul {
  bool operator==(const MatMul&) const = default;
};
/// Dense linear algebra on the last two axes. An exactly zero pivot, or a matrix that Cholesky cannot factor, makes
/// that item's whole Inverse, Solve, SolveTriangular or Cholesky NaN.
struct Linalg {
  enum class Kind : std::uint8_t {
    Inverse,          // (a)
    Solve,            // (a, b[..., n, k])
    SolveTriangular,  // (a, b[..., n, k]), reading the triangle that `lower` names, less its diagonal if `unit`
    Cholesky,         // (a) -> the lower factor, reading the lower triangle
    Det,              // (a)
    LogDet,           // (a) -> sign, log |det|
    Lu,               // (a) -> L (unit diagonal) and U in one matrix, i64 rows[..., n] with a[rows] = L U, and the
                      // permutation's sign. A zero pivot's column is left unscaled, as in LAPACK.
    Qr,               // (a[..., m, n]) -> Q[..., m, k], R[..., k, n] with k = min(m, n); signs as LAPACK's
    Eigh,             // (a) -> ascending values, vectors as columns, reading the lower triangle. Each vector's entry
                      // of greatest magnitude is positive.
    Svd,              // (a[..., m, n]) with m >= n -> descending values, and U[..., m, n] and V[..., n, n] with
                      // a V = U diag(values). In each column of V the entry of greatest magnitude is positive.
  };
  Kind kind = Kind::Inverse;
  bool lower = false, unit = false;
  bool operator==(const Linalg&) const = default;
};

// Ops with regions.

/// (initial states...) -> each state's final value, each output stacked along a new first axis of `trips` rows, and,
/// if there is an `until`, the number of steps run as an i64 scalar; rows past that number are zero.
/// A sequence is a View at the index; a tap is one more state. Result shapes do not depend on the Params.
struct Loop {
  /// What its steps are, if a pass made it by cutting up other work. Such a loop is not cut up again.
  enum class Role : std::uint8_t {
    Plain,
    Chunks,  // of a long reduction
    Tiles,   // of a stencil
    Rounds,  // of a loop with `until`. Nothing reads its rows past the steps that ran, so they need not exist.
    /// Tries at running a recurrence in chunks. Its last state is 0 until it ends. That is then 1 more than the chunks
    /// that were run again, and negative if the tries were given up.
    Attempts,
  };

  Size trips;  // never negative
  Value index;
  Values states;  // Params
  Values next;    // each state's value after a step
  Values outputs;
  Value until;  // empty, or a bool scalar that ends the loop after this step
  /// The steps may run in any order: the loop is a map. It then has no states and no `until`.
  bool parallel = false;
  /// If not zero, gradients flow through only this many of the last steps.
  std::int64_t truncate_gradient = 0;
  /// Its gradient recomputes states from checkpoints.
  bool checkpoint = false;
  /// The user asked for an error if the loop stays sequential.
  bool must_be_parallel = false;
  Role role = Role::Plain;

  Binder binder() const;
  bool operator==(const Loop&) const = default;
};
/// (bool scalar) -> the values of one branch. The other is not evaluated. Their types are equal.
struct Cond {
  Values if_true, if_false;
  bool operator==(const Cond&) const = default;
};

}  // namespace op

using Op = std::variant<op::Input, op::Extent, op::Param, op::Constant, op::SizeValue, op::Iota, op::Scalar, op::View,
                        op::Reshape, op::Concat, op::Update, op::Index, op::Gather, op::Require, op::StopGradient,
                        op::Rules, op::Print, op::Scatter, op::Reduce, op::Prefix, op::Argsort, op::Fourier, op::MatMul,
                        op::Linalg, op::Loop, op::Cond>;

struct Node {
  Op op;
  Values operands;
  std::vector<Type> types;
  /// The user's name for it, if any. It is any text.
  std::string name;
  /// The id of the first result; the others follow.
  std::uint64_t id = 0;
  /// The loops whose Params it depends on and does not itself contain, sorted.
  std::vector<Binder> open_binders;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  bool varies_in(Binder binder) const;
};

/// Makes a node exactly as given, with no check and no simplification. Releasing a graph never recurses.
NodePtr make_node(Op op, Values operands, std::vector<Type> types, std::string name = {});
Values results_of(const NodePtr& node);
/// The op's name in the text form and in reports: "view", "inverse", "map", "sin".
std::string_view op_name(const Node& node);

/// An i64 scalar as an opaque symbol with the value's id, and back. `as_size` in ir/build.h sees through arithmetic.
Symbol symbol_of(const Value& value);
Value value_of(const Symbol& symbol);

/// What must be known before the node is evaluated: its operands and the symbols in its op and types.
Values strict_inputs(const Node& node);
/// The values that each region yields: for a loop one list (next, outputs, until), for a cond two.
std::vector<Values> region_results(const Node& node);
/// All nodes that `roots` reach, regions and Params included, by id. Does not pass or list nodes that `enter` rejects.
std::vector<NodePtr> reachable(std::span<const Value> roots, const std::function<bool(const Node&)>& enter = {});

struct Program {
  Values inputs;
  Values outputs;
};

inline std::uint64_t Value::id() const { return node_->id + static_cast<std::uint64_t>(index_); }
inline const Type& Value::type() const { return node_->types[static_cast<std::size_t>(index_)]; }
inline const Value& Value::operand(std::size_t position) const { return node_->operands[position]; }
template <class Op>
const Op* Value::as() const {
  return node_->as<Op>();
}

}  // namespace abreast::ir

template <>
struct std::hash<abreast::ir::Value> {
  std::size_t operator()(const abreast::ir::Value& value) const { return value ? value.id() : 0; }
};
