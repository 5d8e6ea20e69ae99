// A map takes each row. A short one is unrolled whole. A longer one takes Stockham's stages, each a map of butterflies
// that leaves its results in order. A large prime factor needs Bluestein's convolution, of a length that has none.
#include "passes/lower/lower_fourier.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <numbers>

#include "cost/fourier.h"
#include "ir/interpreter.h"

#include "passes/lower/butterflies.h"
#include "passes/lower/host_ops.h"
#include "passes/support/graph.h"

namespace abreast::passes {
namespace {

using Kind = op::Fourier::Kind;
using std::int64_t;

/// A row of complex numbers, as what gives the one at a position.
using Row = std::function<Complex(const Size& position)>;

Value or_zero(const Value& part, DType dtype) { return part ? part : ir::zeros({dtype, {}}); }

/// Scalars as a tensor of shape [count, parts].
Value pack(std::span<const Complex> numbers, DType dtype, int parts = 2) {
  Values scalars;
  for (const Complex& z : numbers) {
    scalars.push_back(ir::repeated(or_zero(z.re, dtype), 0, 1));
    if (parts == 2) scalars.push_back(ir::repeated(or_zero(z.im, dtype), 0, 1));
  }
  return ir::reshape(ir::concat(scalars, 0), {std::ssize(numbers), parts});
}

Row row_of(const Value& numbers) {
  return [numbers](const Size& position) -> Complex {
    const Value number = ir::pick(numbers, 0, position);
    return {ir::pick(number, 0, 0), numbers.shape()[1] == 2 ? ir::pick(number, 0, 1) : Value()};
  };
}

Value is_positive(const Size& size) { return ir::less(ir::from_size(0), ir::from_size(size)); }

Value zero_unless(const Value& condition, const Value& x) { return x ? ir::select(condition, x, ir::like(x, 0)) : x; }

/// The whole spectrum that a half one stands for.
Row mirrored(const Row& half, const Size& length) {
  return [=](const Size& position) -> Complex {
    const Complex z = half(ir::min(position, length - position));
    const Size side = ir::min(length - 2 * position, position);
    if (side.constant()) return {z.re, side == 0 ? Value() : side.offset() > 0 ? z.im : -z.im};
    return {z.re, ir::select(is_positive(side), z.im, zero_unless(is_positive(-side), -z.im))};
  };
}

Value tabulate(int64_t count, DType dtype, const std::function<std::complex<double>(int64_t)>& entry) {
  ir::Array table = ir::Array::zeros(dtype, {count, 2});
  for (int64_t k = 0; k < count; ++k) {
    const std::complex<double> z = entry(k);
    table.set(2 * k, Literal::real(f64, z.real()));
    table.set((2 * k) + 1, Literal::real(f64, z.imag()));
  }
  return ir::constant(std::move(table));
}

Value stored(const Row& row, const Size& count, DType dtype, int parts = 2) {
  const auto step = [&](const Size& k) { return Values{ir::pick(pack({{row(k)}}, dtype, parts), 0, 0)}; };
  return ir::map(count, step, "fft")[0];
}

/// Empty if the length has a prime factor that is too large.
std::vector<int64_t> radices_of(int64_t length) {
  std::vector<int64_t> radices;
  while (length > 1) {
    int64_t radix = cost::largest_radix;
    while (length % radix != 0) --radix;
    if (radix == 1) return {};
    radices.push_back(radix);
    length /= radix;
  }
  return radices;
}

Row by_stages(Row x, int64_t length, int sign, DType dtype) {
  int64_t done = 1;
  for (const int64_t radix : radices_of(length)) {
    const Row roots = row_of(tabulate(
        done * radix, dtype, [&](int64_t k) { return root_of_unity(k / done * (k % done), done * radix, sign); }));
    const auto butterfly = [&](const Size& j) {
      std::vector<Complex> inputs;
      for (int64_t t = 0; t < radix; ++t) {
        const Complex z = x(j + t * (length / radix));
        inputs.push_back(t == 0 || done == 1 ? z : z * roots(t * done + ir::mod(j, done)));
      }
      return Values{pack(unrolled_transform(inputs, sign), dtype)};
    };
    const Value results = ir::map(length / radix, butterfly, "fft")[0];
    x = [=](const Size& k) {
      const Size j = ir::floor_div(k, done * radix) * done + ir::mod(k, done);
      return row_of(ir::pick(results, 0, j))(ir::mod(ir::floor_div(k, done), radix));
    };
    done *= radix;
  }
  return x;
}

/// With w the root of unity, j k = (j^2 + k^2 - (k - j)^2) / 2 makes the transform a convolution with w^(-j^2 / 2).
Row by_convolution(const Row& x, int64_t length, int sign, DType dtype) {
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>((2 * length) - 1)));
  const auto chirp_at = [&](int64_t j) { return j < length ? root_of_unity(j * j, 2 * length, sign) : 0; };
  const Row chirp = row_of(tabulate(padded, dtype, chirp_at));
  const Value kernel = tabulate(padded, f64, [&](int64_t j) {
    return std::conj(chirp_at(std::min(j, padded - j))) / static_cast<double>(padded);
  });
  const Value exact = ir::cast(ir::fourier(Kind::Forward, padded, kernel), dtype);
  const Row filter = row_of(ir::constant(ir::interpret({{}, {exact}}, {})[0]));

  const Row spectrum =
      by_stages([&](const Size& j) { return x(ir::min(j, length - 1)) * chirp(j); }, padded, -1, dtype);
  const Row sums = by_stages([&](const Size& k) { return spectrum(k) * filter(k); }, padded, 1, dtype);
  return [=](const Size& k) { return sums(k) * chirp(k); };
}

Row by_sums(const Row& x, const Size& length, int sign, DType dtype) {
  const Value angles =
      ir::cast(ir::iota(length), f64) * (sign * 2 * std::numbers::pi) / ir::cast(ir::from_size(length), f64);
  const Value cosines = ir::cast(ir::apply("cos", {angles}), dtype),
              sines = ir::cast(ir::apply("sin", {angles}), dtype);
  return [=](const Size& k) -> Complex {
    const auto term = [&](const Size& j) -> Values {
      const Size turn = ir::mod(j * k, length);
      const Complex z = x(j) * Complex{ir::pick(cosines, 0, turn), ir::pick(sines, 0, turn)};
      return {z.re, z.im};
    };
    const Values terms = ir::map(length, term, "fft");
    return {ir::reduce(Monoid::Sum, {terms[0]}, 1)[0], ir::reduce(Monoid::Sum, {terms[1]}, 1)[0]};
  };
}

class Lowering {
 public:
  /// `known` is the length in this call, if it is the same in every step.
  Lowering(const Node& node, std::optional<int64_t> known)
      : kind_(node.as<op::Fourier>()->kind),
        length_(known ? Size(*known) : node.as<op::Fourier>()->length),
        dtype_(node.types[0].dtype),
        sign_(kind_ == Kind::Forward || kind_ == Kind::FromReal ? -1 : 1),
        is_unrolled_(known && *known <= cost::longest_unrolled_transform(kind_, dtype_)) {}

  /// Of a tensor with any number of leading axes.
  Value of_rows(const Value& x) const {
    if (x.rank() == 2) return of_row(kind_ == Kind::ToReal ? mirrored(row_of(x), length_) : row_of(x));
    if (x.shape()[0] == 1) return ir::repeated(of_rows(ir::pick(x, 0, 0)), 0, 1);
    const Shape batch(x.shape().begin(), x.shape().end() - 2);
    const auto step = [&](Size item) {
      Value row = x;
      for (int axis = std::ssize(batch) - 1; axis >= 0; --axis) {
        row = ir::pick(row, axis, axis == 0 ? item : ir::mod(item, batch[axis]));
        item = ir::floor_div(item, batch[axis]);
      }
      return Values{of_rows(row)};
    };
    const Value rows = ir::map(ir::product(batch), step, "fft")[0];
    Shape shape = batch;
    shape.insert(shape.end(), rows.shape().begin() + 1, rows.shape().end());
    return ir::reshape(rows, shape);
  }

 private:
  Value of_row(const Row& x) const {
    const Size count = kind_ == Kind::FromReal ? ir::floor_div(length_, 2) + 1 : length_;
    const int parts = kind_ == Kind::ToReal ? 1 : 2;
    if (!is_unrolled_) return stored(transformed(x), count, dtype_, parts);
    std::vector<Complex> numbers(length_.offset());
    for (int64_t j = 0; j < std::ssize(numbers); ++j) numbers[j] = x(j);
    numbers = unrolled_transform(numbers, sign_);
    return pack(std::span(numbers).first(count.offset()), dtype_, parts);
  }

  Row transformed(const Row& x) const {
    const std::optional<int64_t> known = length_.constant();
    if (known && !radices_of(*known).empty()) return by_stages(x, *known, sign_, dtype_);
    if (known > cost::longest_summed_transform) return by_convolution(x, *known, sign_, dtype_);
    return by_sums(x, length_, sign_, dtype_);
  }

  Kind kind_;
  Size length_;
  DType dtype_;
  int sign_;
  bool is_unrolled_;
};

/// No kernel can hold the loops around a library call.
bool suits_library(const Node& transform, std::span<const Node* const> loops, ir::Assumptions& sizes,
                   const ir::Target& target) {
  const auto& [kind, length] = *transform.as<op::Fourier>();
  if (sizes.at_most(length, cost::longest_unrolled_transform(kind, transform.types[0].dtype))) return false;
  Size numbers = ir::product(std::span(transform.types[0].shape).first(transform.types[0].shape.size() - 2)) * length;
  const auto is_large = [&] { return sizes.at_most(cost::numbers_to_serialise_loop(target), numbers); };
  if (loops.empty() || is_large()) return true;
  bool is_sequential = false;
  for (const Node* loop : loops) {
    const op::Loop& body = *loop->as<op::Loop>();
    if (body.parallel && !can_be_batched(*loop, sizes)) return false;
    if (body.parallel) numbers = numbers * body.trips;
    is_sequential = is_sequential || !body.parallel;
  }
  return !is_sequential || is_large();
}

/// cuFFT needs a half spectrum whose entries are real where they count as such.
Value with_real_ends(const Value& half, const Size& length) {
  const Value twice = ir::positions(half.shape(), half.rank() - 2) * 2;
  const Value is_end =
      ir::apply(Core::Or, {ir::equal(twice, ir::from_size(0)), ir::equal(twice, ir::from_size(length))});
  const Value is_imaginary = ir::cast(ir::positions(half.shape(), half.rank() - 1), boolean);
  return ir::select(ir::apply(Core::And, {is_end, is_imaginary}), ir::like(half, 0), half);
}

}  // namespace

Program lower_fourier(const Program& program, ir::Assumptions& sizes, Context& context) {
  const auto unsuited = [&](const Node& node, std::span<const Node* const> loops) {
    return node.as<op::Fourier>() &&
           !(context.has_fourier_library && suits_library(node, loops, sizes, context.target));
  };
  const std::unordered_set<const Node*> generated = nodes_found_in_loops(program, sizes, unsuited);
  return ir::rewrite(program, [&](const NodePtr& node, const Node& original) -> std::optional<Values> {
    const auto* fourier = node->as<op::Fourier>();
    if (fourier == nullptr) return std::nullopt;
    const Value& x = node->operands[0];
    if (!generated.contains(&original)) {
      if (fourier->kind != Kind::ToReal || !context.target.is_gpu()) return std::nullopt;
      return Values{with_first_operand(Value(node), with_real_ends(x, fourier->length))};
    }
    const std::optional<int64_t> known = sizes.pin(fourier->length, std::numeric_limits<std::int32_t>::max());
    if (known == 0) return Values{ir::zeros(node->types[0])};  // which a check then refuses
    const Value result = Lowering(*node, known).of_rows(x);
    return Values{ir::view(result, ir::identity_axes(result.rank()), node->types[0].shape)};
  });
}

}  // namespace abreast::passes
