#include "frontend/draws/draw.h"

#include <limits>

#include "abreast/elementwise.h"
#include "frontend/ops/items.h"
#include "frontend/ops/open_loops.h"

namespace abreast {

frontend::DrawKey RandomStream::State::next_key() {
  return {frontend::key_of_draw(seed, counter, draws++), by_step ? 0 : frontend::OpenLoop::indices().size()};
}

}  // namespace abreast

namespace abreast::frontend {

std::vector<Expr> DrawKey::steps() const {
  const ir::Values& all = OpenLoop::indices();
  return wrap(ir::Values(all.begin() + static_cast<std::ptrdiff_t>(ignored_loops), all.end()));
}

Expr joined(const Expr& low, const Expr& high) { return cast(high, u64) << 32 | cast(low, u64); }

// Random bits make a float in [1, 2), which is moved down exactly.
Expr unit_uniform(const Expr& first, const Expr& second, DType dtype) {
  if (dtype == f32) return bitcast(first >> 9 | 0x3F800000, f32) - (1 - 0x1p-24);
  return bitcast(joined(second, first) >> 12 | 0x3FF0000000000000, f64) - (1 - 0x1p-53);
}

PhiloxBlock Source::block(const Expr& number) const {
  std::vector<Expr> place = coordinates;
  place.push_back(number);
  return philox_at(key, place);
}

Expr Source::by_rejection(const std::function<Attempt(const PhiloxBlock&)>& attempt) const {
  constexpr int most_attempts = 64;
  ir::op::Loop attempts = ir::begin_loop(most_attempts, {{f64, {}}}, {"candidate"});
  const auto [candidate, accepted] = attempt(block(wrap(attempts.index)));
  attempts.next = {unwrap(candidate)};
  attempts.until = unwrap(accepted);
  return wrap(ir::loop(attempts, {ir::zeros({f64, {}})}, std::string(op) + " rejection")[0]);
}

Draw::Draw(std::string_view op, const std::vector<Expr>& parameters, const Sizes& sizes)
    : op_(op), extents_(op), parameters_(operands_of(op, parameters)) {
  if (sizes.empty()) {
    shape_ = broadcast_together(op, parameters_);
    return;
  }
  shape_ = extents_.shape(sizes);
  for (Operand& x : parameters_) {
    if (x.rank() > 0) x.value = broadcast_into(op, x, shape_, "the shape asked for");
  }
}

DType Draw::choose_type(std::optional<DType> asked) {
  const DType dtype = asked.value_or(float_or_f64(common_type(parameters_)));
  if (!ir::is_float(dtype)) fail<TypeError>(op_, "it draws f32 or f64, not {}", dtype);
  convert(op_, parameters_, dtype);
  return dtype;
}

Expr Draw::nonnegative(std::size_t position, std::string_view name) const {
  Expr x = parameter(position);
  const std::optional<ir::Literal> literal = ir::uniform_value(unwrap(x));
  if (!literal) return where(x < 0, std::numeric_limits<double>::quiet_NaN(), x);
  if (literal->to_real() < 0) fail<Error>(op_, "{} is {}, but cannot be negative", name, literal->to_string());
  return x;
}

PhiloxBlock Draw::bits(const DrawKey& key) const {
  std::vector<Expr> coordinates = key.steps();
  if (!shape_.empty()) coordinates.push_back(wrap(reshaped(extents_.checked(ir::iota(ir::product(shape_))), shape_)));
  return philox_at(key.bits, coordinates);
}

Expr Draw::each_element(const DrawKey& key, std::vector<Expr> parameters, const Variate& variate) const {
  for (Expr& x : parameters) x = wrap(extents_.checked(unwrap(x)));
  const auto element = [&](const Expr& place, const std::vector<Expr>& items) {
    Source source = {op_, key.bits, key.steps()};
    source.coordinates.push_back(place);
    return variate(source, items);
  };
  return wrap(extents_.checked(unwrap(map_items(shape_, parameters, element, std::string(op_)))));
}

Expr only_where(const Expr& is_valid, const Expr& x, std::string_view op, std::string_view rule) {
  const ir::Failure failure = {ir::Failure::Kind::Assertion, Message(op, rule).text()};
  return x + wrap(ir::checked_index(unwrap(cast(!is_valid, i64)), 1, 1, failure));
}

}  // namespace abreast::frontend
