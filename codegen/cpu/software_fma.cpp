// After Boldo and Melquiond: the product and the sum are held exactly, as pairs of doubles. What lies below the leading
// double is rounded to odd, so that rounding it a second time does no harm.
#include "codegen/cpu/software_fma.h"

#include "codegen/cpu/mask.h"

namespace abreast::codegen::cpu {
namespace {

struct Pair {
  Value high, low;
};

class Doubles {
 public:
  Doubles(Writer& out, int lanes) : out_(out), real_(Type::of(f64, lanes)), word_(Type::integer(64, lanes)) {}

  Value add(const Value& a, const Value& b) { return out_.binary("fadd", a, b); }
  Value subtract(const Value& a, const Value& b) { return out_.binary("fsub", a, b); }
  Value multiply(const Value& a, const Value& b) { return out_.binary("fmul", a, b); }
  Value magnitude(const Value& x) { return out_.call(real_, "llvm.fabs." + real_.suffix(), {x}); }
  Value compare(std::string_view test, const Value& x, double bound) { return out_.compare(test, x, number(bound)); }

  Pair exact_sum(const Value& a, const Value& b) {
    const Value sum = add(a, b);
    const Value taken = subtract(sum, a);
    return {sum, add(subtract(a, subtract(sum, taken)), subtract(b, taken))};
  }

  /// Dekker's, which holds while nothing overflows or underflows.
  Pair exact_product(const Value& a, const Value& b) {
    const Pair x = halves(a);
    const Pair y = halves(b);
    const Value product = multiply(a, b);
    const Value cross =
        add(add(subtract(multiply(x.high, y.high), product), multiply(x.high, y.low)), multiply(x.low, y.high));
    return {product, add(cross, multiply(x.low, y.low))};
  }

  /// The sum if it is exact, and otherwise whichever double beside it has an odd last digit.
  Value odd_sum(const Value& a, const Value& b) {
    const auto [sum, lost] = exact_sum(a, b);
    const Value bits = out_.convert("bitcast", sum, word_);
    const Value signs = out_.binary("xor", bits, out_.convert("bitcast", lost, word_));
    const Value truncated = out_.binary("sub", bits, out_.binary("lshr", signs, constant(word_, 63)));
    const Value odd = out_.convert("bitcast", out_.binary("or", truncated, constant(word_, 1)), real_);
    return out_.select(compare("fcmp one", lost, 0), odd, sum);
  }

 private:
  Value number(double x) const { return constant(ir::Literal::real(f64, x), real_.lanes); }

  Pair halves(const Value& x) {
    const Value scaled = multiply(x, number(0x1p27 + 1));
    const Value high = subtract(scaled, subtract(scaled, x));
    return {high, subtract(x, high)};
  }

  Writer& out_;
  Type real_, word_;
};

Value in_singles(Writer& out, const Values& x) {
  Doubles doubles(out, x[0].type.lanes);
  const auto wide = [&](const Value& single) { return out.convert("fpext", single, Type::of(f64)); };
  return out.convert("fptrunc", doubles.odd_sum(doubles.multiply(wide(x[0]), wide(x[1])), wide(x[2])), x[0].type);
}

Value in_doubles(Writer& out, const Values& x) {
  const Type type = x[0].type;
  Doubles doubles(out, type.lanes);
  const Pair product = doubles.exact_product(x[0], x[1]);
  const Pair sum = doubles.exact_sum(x[2], product.high);
  const Value rest = doubles.odd_sum(sum.low, product.low);
  const Value result = out.select(doubles.compare("fcmp oeq", rest, 0), sum.high, doubles.add(sum.high, rest));

  // An overflow on the way shows as NaN. Only that, or an underflow, is left to libm.
  const Value has_zero = out.binary("or", doubles.compare("fcmp oeq", x[0], 0), doubles.compare("fcmp oeq", x[1], 0));
  const Value is_whole =
      out.binary("or", has_zero, doubles.compare("fcmp ogt", doubles.magnitude(product.high), 0x1p-960));
  const Value is_sound = out.binary("and", is_whole, doubles.compare("fcmp olt", doubles.magnitude(result), 0x1p1023));
  const Value all_sound = type.lanes == 0 ? is_sound : Mask(is_sound).all(out);
  return out.choose(
      all_sound, Odds::Likely, [&] { return Values{result}; },
      [&] { return Values{out.call(type, "llvm.fma." + type.suffix(), x)}; })[0];
}

}  // namespace

Value software_fma(Writer& out, const Values& x) {
  return x[0].type.bits == 32 ? in_singles(out, x) : in_doubles(out, x);
}

}  // namespace abreast::codegen::cpu
