// Reductions, prefix scans, sorting and matrix products.
//
// A monoid is a running state with `add(position)`, which takes in the operands' elements there, and
// `write(position)`, which stores the state in the results. Elements are taken from left to right.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "ir/build.h"
#include "ir/interpreter/kernels.h"

namespace abreast::ir::interpreter {
namespace {

bool is_nan(const Literal& x) { return is_float(x.type()) && std::isnan(x.to_real()); }

bool is_less(const Literal& a, const Literal& b) {
  return scalar_op(Core::Less).evaluate(std::array{a, b}, boolean).bits() != 0;
}

/// A sum that also carries what its additions rounded away.
struct RealSum {
  const Array& x;
  Array& result;
  Real sum = 0, lost = 0;

  void add(std::int64_t position) {
    const Real term = load<Real>(x, position);
    const Real next = sum + term;
    const Real taken = next - sum;
    lost += (sum - (next - taken)) + (term - taken);
    sum = next;
  }
  void write(std::int64_t position) const { store(result, position, std::isfinite(sum) ? sum + lost : sum); }
};

struct RealProduct {
  const Array& x;
  Array& result;
  Real product = 1;

  void add(std::int64_t position) { product *= load<Real>(x, position); }
  void write(std::int64_t position) const { store(result, position, product); }
};

/// A scalar op that does not round.
struct Exact {
  const Array& x;
  Array& result;
  const ScalarOp& op;
  Literal value;

  void add(std::int64_t position) { value = op.evaluate(std::array{value, x.get(position)}, x.type); }
  void write(std::int64_t position) const { result.set(position, value); }
};

struct Extreme {
  Call& call;
  bool greatest;
  Literal value, place;

  bool beats(const Literal& a, const Literal& b) const {
    if (is_nan(a) || is_nan(b)) return !is_nan(b);
    return greatest ? is_less(b, a) : is_less(a, b);
  }
  void add(std::int64_t position) {
    const Literal other = call.operands[0]->get(position);
    const Literal other_place = call.operands[1]->get(position);
    if (beats(other, value) || (!beats(value, other) && is_less(other_place, place))) {
      value = other;
      place = other_place;
    }
  }
  void write(std::int64_t position) const {
    call.results[0].set(position, value);
    call.results[1].set(position, place);
  }
};

struct Moments {
  Call& call;
  Real count = 0, mean = 0, squares = 0;

  void add(std::int64_t position) {
    const Real more = load<Real>(*call.operands[0], position);
    if (more == 0) return;
    const Real gap = load<Real>(*call.operands[1], position) - mean;
    const Real share = more / (count + more);
    squares += load<Real>(*call.operands[2], position) + gap * gap * count * share;
    mean += gap * share;
    count += more;
  }
  void write(std::int64_t position) const {
    store(call.results[0], position, count);
    store(call.results[1], position, mean);
    store(call.results[2], position, squares);
  }
};

template <class Number>
struct Affine {
  Call& call;
  /// A by rows, then b. Empty before the first map.
  std::vector<Number> map = {};

  void add(std::int64_t position) {
    std::vector<Number> later;
    later.reserve(call.operands.size());
    for (const Array* entry : call.operands) later.push_back(load<Number>(*entry, position));
    const std::size_t order = order_of_affine_map(later.size());
    const std::size_t entries = order * (order + 1);
    for (std::size_t k = entries; k < later.size(); ++k) later[k - entries] += later[k];
    later.resize(entries);
    map = map.empty() ? later : then(later);
  }
  std::vector<Number> then(const std::vector<Number>& later) const {
    const std::size_t order = order_of_affine_map(map.size());
    const std::size_t b = order * order;
    std::vector<Number> both(map.size());
    for (std::size_t row = 0; row < order; ++row) {
      both[b + row] = later[b + row];
      for (std::size_t k = 0; k < order; ++k) {
        const Number weight = later[row * order + k];
        both[b + row] += weight * map[b + k];
        for (std::size_t j = 0; j < order; ++j) both[row * order + j] += weight * map[k * order + j];
      }
    }
    return both;
  }
  void write(std::int64_t position) const {
    for (std::size_t k = 0; k < call.results.size(); ++k) store(call.results[k], position, k < map.size() ? map[k] : 0);
  }
};

/// The operands as rows, each of which is combined into one result or, if `running`, into a result for each element.
struct Rows {
  std::int64_t count, length;
  bool running;

  template <class State>
  void combine(const State& identity) const {
    for (std::int64_t row = 0; row < count; ++row) {
      State state = identity;
      for (std::int64_t position = row * length; position < (row + 1) * length; ++position) {
        state.add(position);
        if (running) state.write(position);
      }
      if (!running) state.write(row);
    }
  }
};

void combine_one(Monoid monoid, const Rows& rows, const Array& x, Array& result) {
  if (is_float(x.type) && monoid == Monoid::Sum) return rows.combine(RealSum{x, result});
  if (is_float(x.type) && monoid == Monoid::Product) return rows.combine(RealProduct{x, result});
  const Core core = monoid == Monoid::Sum       ? Core::Add
                    : monoid == Monoid::Product ? Core::Mul
                    : monoid == Monoid::Min     ? Core::Min
                                                : Core::Max;
  rows.combine(Exact{x, result, scalar_op(core), identity_of(monoid, std::array{x.type})[0]});
}

void combine(Monoid monoid, std::size_t axes, bool running, Call& call) {
  const Array& first = *call.operands[0];
  const std::size_t rank = first.shape.size();
  if (call.results[0].count() == 0) return;
  const Rows rows{count_in(first, 0, rank - axes), count_in(first, rank - axes, rank), running};
  switch (monoid) {
    case Monoid::ArgMin:
    case Monoid::ArgMax: {
      const std::vector<Literal> identity = identity_of(monoid, std::array{first.type, i64});
      return rows.combine(Extreme{call, monoid == Monoid::ArgMax, identity[0], identity[1]});
    }
    case Monoid::Moments: return rows.combine(Moments{call});
    case Monoid::Affine:
      return is_float(first.type) ? rows.combine(Affine<Real>{call}) : rows.combine(Affine<Word>{call});
    default:
      for (std::size_t k = 0; k < call.operands.size(); ++k)
        combine_one(monoid, rows, *call.operands[k], call.results[k]);
  }
}

template <class Number>
std::vector<Number> load_all(const Array& x) {
  std::vector<Number> numbers(x.count());
  for (std::size_t k = 0; k < numbers.size(); ++k) numbers[k] = load<Number>(x, static_cast<std::int64_t>(k));
  return numbers;
}

template <class Number>
void multiply(const Array& a, const Array& b, Array& result) {
  const std::vector<Number> left = load_all<Number>(a);
  const std::vector<Number> right = load_all<Number>(b);
  const std::int64_t rows = a.shape[a.shape.size() - 2];
  const std::int64_t inner = a.shape.back();
  const std::int64_t columns = b.shape.back();
  for (std::int64_t position = 0, count = inner == 0 ? 0 : result.count(); position < count; ++position) {
    const Number* row = left.data() + position / columns * inner;
    const Number* column = right.data() + position / (rows * columns) * inner * columns + position % columns;
    Number sum = 0;
    for (std::int64_t k = 0; k < inner; ++k) sum += row[k] * column[k * columns];
    store(result, position, sum);
  }
}

}  // namespace

void run(const op::Reduce& op, Call& call) { combine(op.monoid, op.axes, /*running=*/false, call); }
void run(const op::Prefix& op, Call& call) { combine(op.monoid, 1, /*running=*/true, call); }

void run(const op::Argsort& /*op*/, Call& call) {
  const Array& x = *call.operands[0];
  const std::int64_t length = x.shape.back();
  for (std::int64_t start = 0, count = x.count(); start < count; start += length) {
    std::vector<Word> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](std::int64_t i, std::int64_t j) {
      const Literal a = x.get(start + i);
      const Literal b = x.get(start + j);
      return is_nan(b) ? !is_nan(a) : is_less(a, b);
    });
    for (std::int64_t k = 0; k < length; ++k) store(call.results[0], start + k, order[k]);
  }
}

void run(const op::MatMul& /*op*/, Call& call) {
  const auto product = is_float(call.results[0].type) ? multiply<Real> : multiply<Word>;
  product(*call.operands[0], *call.operands[1], call.results[0]);
}

}  // namespace abreast::ir::interpreter
