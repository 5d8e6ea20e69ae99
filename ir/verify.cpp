// The typing rules. Each op's rule gives its result types, for the builders to use and the verifier to compare.
//
// Ranges are not checked: whether a View or Reshape fits may rest on a Require that only a call can decide.
#include "ir/verify.h"

#include <algorithm>
#include <unordered_set>

#include "ir/build.h"
#include "ir/op_fields.h"
#include "ir/text.h"
#include "ir/variation.h"

namespace abreast::ir {
namespace {

using Types = std::vector<Type>;

class Fault : public InternalError {
 public:
  using InternalError::InternalError;
};

void check(bool condition, const char* what) {
  if (!condition) throw Fault(what);
}

void check_type(const Type& actual, const Type& wanted, const char* what) {
  if (actual != wanted) throw Fault(std::string(what) + " is " + describe(actual) + ", not " + describe(wanted));
}

/// The number of details that a message takes.
std::size_t count_details(const Failure& failure) {
  const std::string_view message = failure.message;
  std::size_t count = 0;
  for (std::size_t k = message.find_first_of("{}"); k != std::string_view::npos;
       k = message.find_first_of("{}", k + 2)) {
    const std::string_view pair = message.substr(k, 2);
    if (pair == "{}") ++count;
    check(pair == "{}" || pair == "{{" || pair == "}}", "its message has a brace that is not part of {}, {{ or }}");
  }
  return count;
}

bool in_domain(DType type, Domain domain) {
  switch (domain) {
    case Domain::Any: return true;
    case Domain::Number: return type != boolean;
    case Domain::Integer: return is_integer(type);
    case Domain::IntegerOrBool: return !is_float(type);
    case Domain::Float: return is_float(type);
  }
  return false;
}

Shape without_last(const Shape& shape, int count) { return {shape.begin(), shape.end() - count}; }

Shape followed_by(Shape shape, const Shape& rest) {
  shape.insert(shape.end(), rest.begin(), rest.end());
  return shape;
}

class TypeRules {
 public:
  TypeRules(const Values& operands, const Types& stated) : operands_(operands), stated_(stated) {
    for (const Value& operand : operands) check(static_cast<bool>(operand), "an operand is empty");
  }

  Types operator()(const op::Input&) const {
    arity(0);
    for (const Size& extent : stated().shape) {
      const Symbol* symbol = extent.symbol();
      check(symbol != nullptr ? value_of(*symbol).as<op::Extent>() != nullptr : extent.constant().value_or(-1) >= 0,
            "each extent must be a nonnegative constant or an extent symbol");
    }
    return {stated()};
  }

  Types operator()(const op::Extent&) const { return integer_leaf(); }
  Types operator()(const op::SizeValue&) const { return integer_leaf(); }

  Types operator()(const op::Param& param) const {
    arity(0);
    return param.position == 0 ? integer_leaf() : Types{stated()};
  }

  Types operator()(const op::Constant& constant) const {
    arity(0);
    check(constant.data != nullptr, "it has no data");
    const Array& data = *constant.data;
    check(data.count() * byte_width(data.type) == std::ssize(data.bytes), "its data does not fill its shape");
    return {{data.type, {data.shape.begin(), data.shape.end()}}};
  }

  Types operator()(const op::Iota&) const {
    arity(0);
    check(stated().shape.size() == 1, "it must be a vector");
    return {{i64, stated().shape}};
  }

  Types operator()(const op::Scalar& scalar) const {
    const ScalarOp& op = *scalar.op;
    arity(static_cast<std::size_t>(op.arity));
    const Type& type = operands_.back().type();
    const bool selects = op.core == Core::Select;
    if (selects) check_type(x().type(), {boolean, type.shape}, "the condition");
    for (std::size_t k = selects ? 1 : 0; k < operands_.size(); ++k)
      check_type(operands_[k].type(), type, "an operand");
    if (!in_domain(type.dtype, op.domain)) throw Fault("it does not take " + std::string(name_of(type.dtype)));
    if (op.core == Core::Bitcast) check(byte_width(stated().dtype) == byte_width(type.dtype), "the widths differ");
    if (op.core == Core::Cast || op.core == Core::Bitcast) return {{stated().dtype, type.shape}};
    return {{op.predicate ? boolean : type.dtype, type.shape}};
  }

  Types operator()(const op::View& view) const {
    arity(1);
    check_axes(view.axes, stated().shape.size());
    return {{x().dtype(), stated().shape}};
  }

  Types operator()(const op::Reshape&) const {
    arity(1);
    return {{x().dtype(), stated().shape}};
  }

  Types operator()(const op::Concat& concat) const {
    check(!operands_.empty(), "it has no parts");
    check(concat.axis >= 0 && concat.axis < x().rank(), "it has no such axis");
    const auto axis = static_cast<std::size_t>(concat.axis);
    Type type = x().type();
    Size total;
    for (const Value& part : operands_) {
      check(part.rank() == x().rank(), "the parts' ranks differ");
      type.shape[axis] = part.shape()[axis];
      check_type(part.type(), type, "a part");
      total = total + part.shape()[axis];
    }
    type.shape[axis] = total;
    return {type};
  }

  Types operator()(const op::Update& update) const {
    arity(2);
    const Value& patch = operands_[1];
    check_type(patch.type(), {x().dtype(), patch.shape()}, "the patch");
    check_axes(update.axes, patch.shape().size());
    for (int axis = 0; axis < patch.rank(); ++axis) {
      check(std::any_of(update.axes.begin(), update.axes.end(),
                        [&](const AxisMap& map) { return map.axis == axis && map.step != 0; }),
            "every axis of the patch must appear");
    }
    return {x().type()};
  }

  Types operator()(const op::Index& index) const {
    arity(1);
    check(count_details(index.failure) <= 3, "its message takes more than the index, the window and the bound");
    check(3 + index.steps.size() <= Failure::max_details, "it has too many steps");
    check(count_details({.message = index.place}) <= index.steps.size(), "its place takes more steps than it has");
    check_type(x().type(), {i64, x().shape()}, "the index");
    return {x().type()};
  }

  Types operator()(const op::Gather&) const { return {gathered(1)}; }

  Types operator()(const op::Require& require) const {
    arity(1);
    check(require.details.size() <= Failure::max_details, "it has too many details");
    check(count_details(require.failure) <= require.details.size(), "its message takes more details than it has");
    return {x().type()};
  }

  Types operator()(const op::StopGradient&) const {
    arity(1);
    return {x().type()};
  }

  Types operator()(const op::Rules& rules) const {
    check(rules.values > 0 && rules.arguments >= 0, "it has no values");
    const std::size_t values = rules.values, arguments = rules.arguments;
    const bool has_rule = rules.forward || rules.reverse;
    arity(values + arguments + (has_rule ? 1 : 0) + (rules.forward ? values : 0) + (rules.reverse ? arguments : 0));
    const Types all = types_of(operands_);
    Types results(all.begin(), all.begin() + rules.values);
    if (!has_rule) return results;

    const Types of_arguments(all.begin() + rules.values, all.begin() + rules.values + rules.arguments);
    const auto joined = [](std::initializer_list<Types> lists) {
      Types types;
      for (const Types& list : lists) types.insert(types.end(), list.begin(), list.end());
      return types;
    };
    const Node& formals = operands_[values + arguments].node();
    check(formals.as<op::Rules>() != nullptr && formals.types == joined({results, of_arguments, results}),
          "its formals are not of the types of its values, its arguments and its values again");
    check(Types(all.begin() + rules.values + rules.arguments + 1, all.end()) ==
              joined({rules.forward ? results : Types(), rules.reverse ? of_arguments : Types()}),
          "a derivative is not of its owner's type");
    return results;
  }

  Types operator()(const op::Print& print) const {
    check(operands_.size() >= 2, "it has no condition");
    check_type(operands_[1].type(), {boolean, {}}, "the condition");
    for (std::size_t k = 2; k < operands_.size(); ++k) check_type(operands_[k].type(), {i64, {}}, "a step");
    check(!print.complex || (is_float(x().dtype()) && x().rank() > 0 && x().shape().back() == 2),
          "a complex number is two floats");
    return {x().type()};
  }

  Types operator()(const op::Scatter&) const {
    const Type patch = gathered(2);
    check_type(operands_[1].type(), patch, "the patch");
    return {x().type()};
  }

  Types operator()(const op::Reduce& reduce) const {
    check(reduce.monoid != Monoid::Affine, "affine maps combine only in a prefix");
    Types types = tuple(reduce.monoid);
    check(reduce.axes >= 0 && reduce.axes <= x().rank(), "its operands have too few axes");
    for (Type& type : types) type.shape = without_last(type.shape, reduce.axes);
    return types;
  }

  Types operator()(const op::Prefix& prefix) const {
    Types types = tuple(prefix.monoid);
    check(x().rank() > 0, "its operands need an axis");
    return types;
  }

  Types operator()(const op::Argsort&) const {
    arity(1);
    check(x().rank() > 0, "its operand needs an axis");
    return {{i64, x().shape()}};
  }

  Types operator()(const op::Fourier& fourier) const {
    using Kind = op::Fourier::Kind;
    arity(1);
    check(x().rank() >= 2 && is_float(x().dtype()), "it takes rows of floats, with an axis for their parts");
    const auto rows_of = [&](bool is_real, bool is_half) {
      const Size count = is_half ? floor_div(fourier.length, 2) + 1 : fourier.length;
      return Type{x().dtype(), followed_by(without_last(x().shape(), 2), {count, is_real ? 1 : 2})};
    };
    const bool from_real = fourier.kind == Kind::FromReal, to_real = fourier.kind == Kind::ToReal;
    check(fourier.length.constant().value_or(0) >= 0, "its length is negative");
    check_type(x().type(), rows_of(from_real, to_real), "the operand");
    return {rows_of(to_real, from_real)};
  }

  Types operator()(const op::MatMul&) const {
    arity(2);
    const Size columns = right_side_columns();
    return {{x().dtype(), followed_by(without_last(x().shape(), 1), {columns})}};
  }

  Types operator()(const op::Linalg& linalg) const {
    using Kind = op::Linalg::Kind;
    const bool solves = linalg.kind == Kind::Solve || linalg.kind == Kind::SolveTriangular;
    arity(solves ? 2 : 1);
    check(x().rank() >= 2 && is_float(x().dtype()), "it takes matrices of floats");
    const Size& rows = x().shape().end()[-2];
    const Size& columns = x().shape().back();
    check(linalg.kind == Kind::Qr || linalg.kind == Kind::Svd || rows == columns, "the matrix must be square");
    const auto item = [&](const Shape& shape) {
      return Type{x().dtype(), followed_by(without_last(x().shape(), 2), shape)};
    };
    if (solves) return {item({rows, right_side_columns()})};
    switch (linalg.kind) {
      case Kind::Det: return {item({})};
      case Kind::LogDet: return {item({}), item({})};
      case Kind::Lu: return {x().type(), {i64, item({rows}).shape}, item({})};
      case Kind::Eigh: return {item({rows}), x().type()};
      case Kind::Svd: return {item({columns}), x().type(), item({columns, columns})};
      case Kind::Qr: {
        const Size inner = qr_extent(min(rows, columns));
        return {item({rows, inner}), item({inner, columns})};
      }
      default: return {x().type()};
    }
  }

  Types operator()(const op::Loop& loop) const {
    const Binder binder = loop.binder();
    arity(loop.states.size());
    check(loop.next.size() == loop.states.size(), "each state needs one next value");
    check(loop.index.as<op::Param>()->position == 0, "its index is a state");
    check(!loop.parallel || (loop.states.empty() && !loop.until), "a map has no states and no until");
    check(loop.truncate_gradient >= 0, "truncate_gradient is negative");
    Types types;
    for (std::size_t k = 0; k < loop.states.size(); ++k) {
      const auto* param = loop.states[k].as<op::Param>();
      check(param != nullptr && *param == op::Param{binder, static_cast<int>(k) + 1}, "a state is not its own Param");
      check(!operands_[k].node().varies_in(binder), "an initial state depends on the step");
      check_type(operands_[k].type(), loop.states[k].type(), "an initial state");
      check_type(loop.next[k].type(), loop.states[k].type(), "a next state");
      types.push_back(loop.states[k].type());
    }
    for (const Value& output : loop.outputs)
      types.push_back({output.dtype(), followed_by({loop.trips}, output.shape())});
    if (loop.until) {
      check_type(loop.until.type(), {boolean, {}}, "until");
      types.push_back({i64, {}});
    }
    check_invariant(loop.trips, binder);
    for (const Type& type : types) {
      for (const Size& extent : type.shape) check_invariant(extent, binder);
    }
    return types;
  }

  Types operator()(const op::Cond& cond) const {
    arity(1);
    check_type(x().type(), {boolean, {}}, "the condition");
    check(cond.if_true.size() == cond.if_false.size(), "its branches give different numbers of values");
    Types types;
    for (std::size_t k = 0; k < cond.if_true.size(); ++k) {
      check_type(cond.if_false[k].type(), cond.if_true[k].type(), "a value of the second branch");
      types.push_back(cond.if_true[k].type());
    }
    return types;
  }

 private:
  const Value& x() const { return operands_[0]; }

  const Type& stated() const {
    check(stated_.size() == 1, "it needs one stated type");
    return stated_[0];
  }

  void arity(std::size_t count) const {
    if (operands_.size() == count) return;
    throw Fault("it takes " + std::to_string(count) + " operands, not " + std::to_string(operands_.size()));
  }

  Types integer_leaf() const {
    arity(0);
    return {{i64, {}}};
  }

  void check_axes(const std::vector<AxisMap>& axes, std::size_t window_rank) const {
    check(axes.size() == x().shape().size(), "it needs one map for each axis of its operand");
    for (const AxisMap& map : axes) {
      check(map.axis >= AxisMap::fixed && map.axis < static_cast<int>(window_rank), "the window has no such axis");
    }
  }

  static void check_invariant(const Size& size, Binder binder) {
    check(!varies_in(size, binder), "the shape of a result depends on the step");
  }

  /// The type that the operands from `first_index` on pick from x.
  Type gathered(std::size_t first_index) const {
    check(operands_.size() > first_index, "it has no indices");
    const auto count = static_cast<int>(operands_.size() - first_index);
    check(count <= x().rank(), "it has more indices than axes");
    const Shape& shape = operands_[first_index].shape();
    for (std::size_t k = first_index; k < operands_.size(); ++k)
      check_type(operands_[k].type(), {i64, shape}, "an index");
    return {x().dtype(), followed_by(shape, {x().shape().begin() + count, x().shape().end()})};
  }

  Types tuple(Monoid monoid) const {
    const bool positional = monoid == Monoid::ArgMin || monoid == Monoid::ArgMax;
    if (monoid == Monoid::Affine) {
      const std::size_t order = order_of_affine_map(operands_.size());
      const std::size_t extra = operands_.size() - (order * order + order);
      check(order > 0 && (extra == 0 || extra == order * order), "an affine map has k * k + k entries, or k * k more");
    } else if (monoid == Monoid::Moments) {
      arity(3);
      check(is_float(x().dtype()), "moments are floats");
    } else {
      arity(positional ? 2 : 1);
    }
    Types types(operands_.size(), x().type());
    if (positional) types[1].dtype = i64;
    for (std::size_t k = 0; k < types.size(); ++k) check_type(operands_[k].type(), types[k], "an operand");
    return types;
  }

  /// The second operand has as many rows as the first has columns.
  Size right_side_columns() const {
    const Value& right = operands_[1];
    check(x().rank() >= 2 && right.rank() >= 2, "it takes matrices");
    const Shape shape = followed_by(without_last(x().shape(), 2), {x().shape().back(), right.shape().back()});
    check_type(right.type(), {x().dtype(), shape}, "the second operand");
    return shape.back();
  }

  /// After a substitution, a symbolic minimum may have another form than a new one would.
  Size qr_extent(const Size& computed) const {
    if (stated_.empty() || stated_[0].shape.empty() || computed.constant()) return computed;
    const Size& stated = stated_[0].shape.back();
    return (stated - computed).is_nonnegative() && (computed - stated).is_nonnegative() ? stated : computed;
  }

  const Values& operands_;
  const Types& stated_;
};

[[noreturn]] void report(const Op& op, const Values& operands, const std::string& fault) {
  std::string text = std::string(op_name(Node{op, {}, {}, {}, 0, {}})) + "(";
  for (std::size_t k = 0; k < operands.size(); ++k) {
    text += (k > 0 ? ", " : "") + (operands[k] ? describe(operands[k].type()) : "nothing");
  }
  throw InternalError("internal error: ill-typed " + text + "): " + fault);
}

}  // namespace

Types result_types(const Op& op, const Values& operands) {
  try {
    for_each_region_value(op, [](const Value& value) { check(static_cast<bool>(value), "a region's value is empty"); });
    return std::visit(TypeRules(operands, {}), op);
  } catch (const Fault& fault) {
    report(op, operands, fault.what());
  }
}

std::optional<std::string> find_fault(const Node& node) {
  try {
    const Types types = std::visit(TypeRules(node.operands, node.types), node.op);
    if (types.size() != node.types.size()) {
      return "it has " + std::to_string(types.size()) + " results, not " + std::to_string(node.types.size());
    }
    for (std::size_t k = 0; k < types.size(); ++k) check_type(types[k], node.types[k], "the result");
    return std::nullopt;
  } catch (const Fault& fault) {
    return fault.what();
  }
}

void verify(const Node& node) {
  if (const std::optional<std::string> fault = find_fault(node)) report(node.op, node.operands, *fault);
}

void verify(const Program& program) {
  std::unordered_set<const Node*> bound;  // inputs, their extents, and the Params of loops
  for (const Value& input : program.inputs) {
    expect(input.as<op::Input>() != nullptr, "a program's input is not an Input");
    expect(bound.insert(&input.node()).second, "a program lists an input twice");
    verify(input.node());
    for (const Value& extent : strict_inputs(input.node())) bound.insert(&extent.node());
  }
  for (const Value& output : program.outputs) {
    expect(output.node().open_binders.empty(), "a Param is used outside its loop");
  }
  const std::vector<NodePtr> nodes = reachable(program.outputs);
  std::unordered_set<Binder> binders;
  for (const NodePtr& node : nodes) {
    verify(*node);
    const auto* loop = node->as<op::Loop>();
    if (loop == nullptr) continue;
    expect(binders.insert(loop->binder()).second, "two loops share a binder");
    bound.insert(&loop->index.node());
    for (const Value& state : loop->states) bound.insert(&state.node());
  }
  for (const NodePtr& node : nodes) {
    if (is_leaf(*node) && !bound.contains(node.get())) {
      bug("the " + std::string(op_name(*node)) + " '" + node->name + "' belongs to no input or loop of the program");
    }
  }
}

}  // namespace abreast::ir
