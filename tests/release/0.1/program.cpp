// A user's program for release 0.1, which names all that its headers declare. It must build and succeed unchanged.
// Its argument is the folder that it lies in.
#include <abreast/abreast.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>

namespace ab = abreast;

namespace {

using ab::Expr;
using ab::Tensor;
using Exprs = std::vector<Expr>;
using Reals = std::vector<double>;

int failures = 0;

void expect(bool holds, const std::string& what) {
  if (holds) return;
  std::cerr << "wrong: " << what << '\n';
  ++failures;
}

void expect_near(const Tensor& result, const Reals& wanted, const std::string& what) {
  const Reals actual = result.to_vector<double>();
  const auto near = [](double a, double b) { return std::fabs(a - b) <= 1e-9 * (1 + std::fabs(b)); };
  expect(std::equal(actual.begin(), actual.end(), wanted.begin(), wanted.end(), near), what);
}

Tensor value_of(const Expr& x) {
  return ab::function({}, {ab::cast(x, ab::f64)}, {.device = ab::Device::interpreter()})()[0];
}

#define GIVES(expression, ...) expect_near(value_of(expression), {__VA_ARGS__}, #expression)

template <class Exception, class Action>
void expect_error(const Action& action, const std::string& what) {
  static_assert(std::is_base_of_v<ab::Error, Exception> && std::is_base_of_v<std::runtime_error, Exception>);
  try {
    action();
    expect(false, what);
  } catch (const Exception& error) {
    expect(*error.what() != '\0', what);
  }
}

Expr reals(const Reals& values) { return ab::constant(Tensor::from(values)); }
Expr square_matrix(const Reals& values) { return ab::constant(Tensor::from(values, {2, 2})); }

void elementwise() {
  using Unary = Expr (*)(const Expr&);
  using Binary = Expr (*)(const Expr&, const Expr&);
  const double h = 0.5;
  const double pi = std::acos(-1.0);
  const std::vector<std::pair<Unary, double>> of_a_half = {{ab::negative, -h},
                                                           {ab::square, 0.25},
                                                           {ab::abs, h},
                                                           {ab::sign, 1},
                                                           {ab::floor, 0},
                                                           {ab::ceil, 1},
                                                           {ab::trunc, 0},
                                                           {ab::round, 0},
                                                           {ab::isnan, 0},
                                                           {ab::isinf, 0},
                                                           {ab::isfinite, 1},
                                                           {ab::logical_not, 0},
                                                           {ab::exp, std::exp(h)},
                                                           {ab::expm1, std::expm1(h)},
                                                           {ab::log, std::log(h)},
                                                           {ab::log1p, std::log1p(h)},
                                                           {ab::log2, -1},
                                                           {ab::log10, std::log10(h)},
                                                           {ab::sqrt, std::sqrt(h)},
                                                           {ab::sin, std::sin(h)},
                                                           {ab::cos, std::cos(h)},
                                                           {ab::tan, std::tan(h)},
                                                           {ab::asin, pi / 6},
                                                           {ab::acos, pi / 3},
                                                           {ab::atan, std::atan(h)},
                                                           {ab::sinh, std::sinh(h)},
                                                           {ab::cosh, std::cosh(h)},
                                                           {ab::tanh, std::tanh(h)},
                                                           {ab::asinh, std::asinh(h)},
                                                           {ab::atanh, std::atanh(h)},
                                                           {ab::erf, std::erf(h)},
                                                           {ab::erfc, std::erfc(h)},
                                                           {ab::erfcx, std::exp(0.25) * std::erfc(h)},
                                                           {ab::erfinv, 0.4769362762044699},
                                                           {ab::gamma, std::sqrt(pi)},
                                                           {ab::lgamma, std::log(pi) / 2},
                                                           {ab::digamma, -1.9635100260214235},
                                                           {ab::trigamma, pi * pi / 2},
                                                           {ab::sigmoid, 1 / (1 + std::exp(-h))},
                                                           {ab::softplus, std::log1p(std::exp(h))},
                                                           {ab::stop_gradient, h}};
  for (int k = 0; const auto& [op, wanted] : of_a_half)
    expect_near(value_of(op(reals({h}))), {wanted}, "unary op " + std::to_string(k++));

  const Expr a = ab::constant(7, ab::i64), b = ab::constant(2, ab::i64);
  const std::vector<std::pair<Binary, double>> of_seven_and_two = {{ab::add, 9},
                                                                   {ab::subtract, 5},
                                                                   {ab::multiply, 14},
                                                                   {ab::divide, 3.5},
                                                                   {ab::floor_divide, 3},
                                                                   {ab::remainder, 1},
                                                                   {ab::fmod, 1},
                                                                   {ab::power, 49},
                                                                   {ab::minimum, 2},
                                                                   {ab::maximum, 7},
                                                                   {ab::copysign, 7},
                                                                   {ab::equal, 0},
                                                                   {ab::not_equal, 1},
                                                                   {ab::less, 0},
                                                                   {ab::less_equal, 0},
                                                                   {ab::greater, 1},
                                                                   {ab::greater_equal, 1},
                                                                   {ab::logical_and, 1},
                                                                   {ab::logical_or, 1},
                                                                   {ab::logical_xor, 0},
                                                                   {ab::bitwise_and, 2},
                                                                   {ab::bitwise_or, 7},
                                                                   {ab::bitwise_xor, 5},
                                                                   {ab::left_shift, 28},
                                                                   {ab::right_shift, 1},
                                                                   {ab::atan2, std::atan(3.5)},
                                                                   {ab::logaddexp, 7 + std::log1p(std::exp(-5.0))}};
  for (int k = 0; const auto& [op, wanted] : of_seven_and_two)
    expect_near(value_of(op(a, b)), {wanted}, "binary op " + std::to_string(k++));

  GIVES(ab::stack({-a, ~a, a + b, a - b, a * b, a % b, a & b, a | b, a ^ b, a << b, a >> b, ab::invert(b)}), -7, -8, 9,
        5, 14, 1, 2, 7, 5, 28, 1, -3);
  GIVES(ab::stack({a == b, a != b, (a < b), a <= b, (a > b), a >= b, !a, a && b, a || b}), 0, 1, 0, 0, 1, 1, 0, 1, 1);
  Expr total = a / b;
  (((total += 1) -= 2) *= 4) /= 5;
  GIVES(total, 2);
  GIVES(ab::acosh(b), std::acosh(2.0));
  GIVES(ab::log1mexp(-b), std::log1p(-std::exp(-2.0)));
  GIVES(ab::polygamma(1, reals({1})), pi * pi / 6);
  GIVES(ab::where(a > b, ab::clip(a, 0, 3), ab::elementwise("sin", {b})), 3);
  GIVES(ab::bitcast(ab::constant(1, ab::f32), ab::u32), 0x3f800000);
  expect(ab::promote_types(ab::i8, ab::u8) == ab::i16 && ab::promote_types(ab::boolean, ab::u64) == ab::u64 &&
             ab::promote_types(ab::u16, ab::i32) == ab::DType::i32,
         "promote_types");
}

void shapes() {
  const Expr v = reals({3, 1, 2}), M = square_matrix({1, 2, 3, 4});
  const Expr picks = ab::constant(Tensor::from<std::int64_t>({2, 0}));
  GIVES(ab::zeros(2) + ab::ones({2}, ab::f32) + ab::full(2, 5, ab::i8), 6, 6);
  GIVES(ab::zeros_like(v) + ab::ones_like(v) + ab::arange(3) + ab::arange(0, 6, 2), 1, 4, 7);
  GIVES(ab::eye(2) + ab::eye(2, 2, 1, ab::f64), 1, 1, 0, 1);
  GIVES(ab::shape(M) + M.shape(0) + M.shape()[1] + M.size(), 10, 10);
  GIVES(ab::flatten(ab::reshape(ab::specify_shape(M, {2, 2}), {1, -1})), 1, 2, 3, 4);
  GIVES(ab::moveaxis(ab::swapaxes(ab::transpose(M), 0, 1), 0, 1), 1, 3, 2, 4);
  GIVES(ab::squeeze(ab::expand_dims(ab::dimshuffle(v, {'x', 0}), 0), {0, 1}), 3, 1, 2);
  GIVES(ab::broadcast_to(ab::flip(v), {2, 3}), 2, 1, 3, 2, 1, 3);
  GIVES(ab::concatenate({ab::split(v, 3)[2], ab::split(v, {1, 3})[1], ab::split(v, Exprs{1}, 0)[0]}), 2, 1, 2, 3);
  GIVES(ab::tile(ab::roll(v, 1), 2) + ab::repeat(v, 2), 5, 6, 2, 3, 5, 3);
  using enum ab::PadMode;
  for (const auto& [mode, first] : {std::pair(Constant, 9.0), {Edge, 3}, {Reflect, 1}, {Symmetric, 3}, {Wrap, 2}})
    GIVES(ab::pad(v, {{1, 0}}, mode, 9)[0], first);
  GIVES(ab::diag(ab::diagonal(M)) + ab::tril(M) + ab::triu(M, 1) + ab::trace(M), 7, 7, 8, 13);
  GIVES(ab::slice(v, 0, 1, 2) + ab::take(v, picks) + ab::take_along_axis(v, picks), 5, 8);
  GIVES(ab::nonzero(v > 1)[0], 0, 2);
  GIVES(ab::inc_subtensor(ab::set_subtensor(v[-1], 0)[ab::Slice(1)], 1), 3, 2, 1);
  GIVES(M(ab::newaxis, ab::ellipsis, ab::Slice({}, {}, -1)), 2, 1, 4, 3);
  GIVES(ab::subtensor(M, {1, ab::Slice()}), 3, 4);
  const Expr T = ab::tensor("T", ab::i32, {ab::symbolic, 3, ab::Dim(1)});
  expect(T.has_value() && T.ndim() == 3 && T.dtype() == ab::i32 && T.static_shape()[1] == 3 && !Expr().has_value() &&
             ab::named(T, "U").name() == "U",
         "an expression's properties");
}

void reductions() {
  const Expr v = reals({3, 1, 2}), M = square_matrix({1, 2, 3, 4});
  GIVES(ab::sum(M, 0) + ab::prod(M, {1}) + ab::min(M) + ab::max(M, ab::Axes(0, 1), /*keepdims=*/false), 11, 23);
  GIVES(ab::stack({ab::argmin(v), ab::argmax(v), ab::all(v > 1), ab::any(v > 1)}), 1, 0, 0, 1);
  GIVES(ab::stack({ab::mean(v), ab::var(v), ab::std(v, {}, false, /*ddof=*/1)}), 2, 2.0 / 3, 1);
  GIVES(ab::log(ab::softmax(v)) + ab::log_softmax(v) + 2 * ab::logsumexp(v), 6, 2, 4);
  GIVES(ab::cumsum(v) + ab::cumprod(v, 0), 6, 7, 12);
  GIVES(10 * ab::sort(v) + ab::argsort(v), 11, 22, 30);
}

void linear_algebra() {
  const Expr A = square_matrix({4, 2, 2, 5}), b = reals({8, 12});
  GIVES(ab::dot(b, b) + ab::tensordot(A, A) + ab::einsum("ii", {A}), 266);
  GIVES(ab::matmul(A, b) - ab::tensordot(A, b, 1, 0), 0, 0);
  GIVES(ab::matrix_transpose(ab::outer(b, reals({1, 0}))), 8, 12, 0, 0);
  GIVES(ab::norm(b, 1) + ab::norm(reals({3, 4})), 25);
  GIVES(16 * ab::matrix_inverse(A), 5, -2, -2, 4);
  GIVES(ab::solve(A, b) + ab::cho_solve(ab::cholesky(A), b) + ab::lstsq(A, b), 3, 6);
  GIVES(ab::solve_triangular(A, b, {.lower = true, .trans = false, .unit_diagonal = true}), 8, -4);
  GIVES(ab::det(A) * ab::slogdet(A).first * ab::exp(ab::slogdet(A).second), 256);
  const auto [Q, R] = ab::qr(A);
  GIVES(ab::dot(Q, R), 4, 2, 2, 5);
  GIVES(ab::eigh(square_matrix({2, 1, 1, 2}), /*lower=*/true).first, 1, 3);
}

void loops() {
  const Expr v = reals({1, 2, 3});
  const auto digits = [](Expr x, Expr total) { return 10 * total + x; };
  const ab::ScanOptions over_v = {.sequences = {v}, .outputs_info = {0.0}};
  GIVES(ab::scan(digits, over_v), 1, 12, 123);
  GIVES(ab::stack({ab::reduce(digits, over_v), ab::foldl(digits, over_v), ab::foldr(digits, over_v)}), 123, 123, 321);
  GIVES(ab::map([](Expr x) { return ab::cond(x > 1, x, -x); }, {.sequences = {v}, .must_be_parallel = true}), -1, 2, 3);
  GIVES(ab::cond(v[0] > 0, Exprs{v}, Exprs{-v})[0], 1, 2, 3);
  GIVES(ab::scan([](Expr a, Expr b) { return ab::until(b > 2, a + b); },
                 {.outputs_info = {ab::Tapped(reals({0, 1}), {-2, -1})}, .n_steps = 100}),
        1, 2, 3, 5);
  const ab::ScanOptions all = {.sequences = {{v, {-1, 0}}},
                               .outputs_info = {std::nullopt, 0.0},
                               .non_sequences = {v[1]},
                               .n_steps = 2,
                               .go_backwards = true,
                               .truncate_gradient = 0,
                               .checkpoint = true,
                               .must_be_parallel = false,
                               .name = "every option"};
  GIVES(ab::scan([](const Exprs& x) { return Exprs{x[0] * x[3], x[1] + x[2]}; }, all)[1], 3, 5);
}

void gradients() {
  const Expr x = ab::vector("x"), unused = ab::scalar("unused"), y = x * x, cost = ab::sum(y), one = ab::ones_like(x);
  const std::vector<Tensor> out = ab::function(
      {x, unused},
      {ab::grad(cost, x) + ab::grad(cost, {x, unused}, {.zero_if_disconnected = true})[0] + ab::grad(cost, Exprs{x})[0],
       ab::vjp(y, x, one) + ab::vjp(y, Exprs{x}, one)[0] + ab::vjp(Exprs{y}, Exprs{x}, Exprs{one})[0],
       ab::jvp(y, x, one) + ab::jvp(y, Exprs{x}, Exprs{one}) + ab::jvp(Exprs{y}, Exprs{x}, Exprs{one})[0],
       ab::jacobian(y, x) + ab::jacobian(y, Exprs{x})[0] + ab::hessian(cost, x)})(Tensor::from({1.0, 2.0}), 0);
  for (int k = 0; k < 3; ++k) expect_near(out[k], {6, 12}, "first derivatives");
  expect_near(out[3], {6, 0, 0, 10}, "jacobian and hessian");
  ab::verify_grad([](const Exprs& at) { return ab::sum(ab::sin(at[0])); }, {Tensor::from({1.0, 2.0})},
                  {.step = 1e-6, .tolerance = 1e-5, .device = ab::Device::interpreter()});
}

void draws() {
  const ab::RandomStream random(/*seed=*/7, /*counter=*/1);
  const Exprs positive = {random.uniform(1, 2, {4}, ab::f32),
                          random.normal(100, 1, 4),
                          random.exponential(2, 4),
                          random.gamma(2, 1, 4),
                          random.beta(2, 3, 4),
                          random.student_t(50, 100, 1, 4),
                          random.cauchy(1e9, 1, 4),
                          random.integers(1, 7, 4, ab::u8),
                          random.bernoulli(1.0, 4),
                          random.categorical(reals({0, 1}), 4)};
  for (const Expr& draw : positive) GIVES(draw > 0, 1, 1, 1, 1);
}

void tensors() {
  const Reals memory = {1, 2, 3, 4};
  const Tensor t = Tensor::borrow(memory.data(), ab::f64, {2}, {2}, ab::Device::cpu(), nullptr);
  t.wait();
  expect(t && t.dtype() == ab::f64 && t.shape()[0] == 2 && t.strides()[0] == 2 && t.rank() == 1 && t.size() == 2 &&
             !t.is_contiguous() && t.data() == memory.data() && t.device().kind() == ab::Device::Kind::cpu,
         "a tensor's properties");
  expect_near(t.copy().to(ab::Device::named("cpu")), {1, 3}, "copy");
  expect(Tensor::scalar(2.5F).item<float>() == 2.5F && Tensor::zeros(ab::i8, {3}).to_vector<std::int8_t>()[2] == 0,
         "making tensors");
  const ab::Device gpu = ab::Device::cuda(1);
  expect(gpu.name() == "cuda:1" && gpu.index() == 1 && ab::Device() == ab::Device::automatic() &&
             (!gpu.available() || ab::Device::cuda_count() > 1),
         "devices");
  ab::Device::cpu().synchronize();
}

void functions(const std::string& folder) {
  const ab::Shared w = ab::shared(Tensor::from({1.0, 2.0}), "w", {2});
  const Expr x = ab::vector("x", ab::f64, 2), rate = ab::scalar("rate");
  ab::record_source_lines(false);
  const ab::Function f = ab::function({x}, {ab::check(w + x, x[0] > 0, "x[0] must be positive")},
                                      {.device = ab::Device::automatic(),
                                       .updates = {{w, w * rate}},
                                       .givens = {{rate, ab::constant(2, ab::f64)}},
                                       .accumulate_in_f64 = true,
                                       .disabled_passes = ab::pass_names(),
                                       .schedule = ab::Schedule::automatic,
                                       .threads = 1,
                                       .memory_limit = 0,
                                       .check_finite = true});
  const std::vector<Tensor> ones = {Tensor::from({1.0, 1.0})};
  f.compile(ones);
  expect_near(f(ones)[0], {2, 3}, "a call");
  const Tensor result = Tensor::empty(ab::f64, {2});
  f.call(ones, {.outputs = {result}, .stream = nullptr});
  expect_near(result, {3, 5}, "a call with outputs");
  expect_near(ab::from_text(ab::to_text(f)).shared_variables()[0].get(), {4, 8}, "text");
  w.set(ones[0]);
  expect_near(w.get(), {1, 1}, "set");
  const ab::Stats s = f.stats();
  expect(
      s.calls == 2 && std::min({s.launches, s.replays, s.compilations, s.cache_hits, s.plans, s.temporary_bytes,
                                s.transfers_to_device, s.bytes_to_device, s.transfers_to_host, s.bytes_to_host}) >= 0,
      "stats");
  expect(f.inputs().size() == 1 && f.outputs().size() == 1 && !f.ir(false).empty() && !f.explain().empty() &&
             !f.graphviz().empty(),
         "reports");
  [[maybe_unused]] const std::array<std::string (ab::Function::*)() const, 2> code = {&ab::Function::kernels,
                                                                                      &ab::Function::assembly};
  [[maybe_unused]] const std::array schedules = {ab::Schedule::thread, ab::Schedule::subwarp, ab::Schedule::warp,
                                                 ab::Schedule::block, ab::Schedule::device};

  const ab::Profiler profiler;
  const ab::Timing timing = ab::time_calls(f, ones, 2);
  expect(timing.first >= 0 && timing.least <= timing.median, "time_calls");
  expect(!profiler.table().empty() && !profiler.chrome_trace().empty(), "the profiler");
  for (const ab::Profiler::Event& event : profiler.events()) {
    using enum ab::Profiler::Event::Kind;
    const bool moves = event.kind == to_device || event.kind == to_host;
    const bool works = event.kind == plan || event.kind == compile || event.kind == kernel;
    expect(moves == works || (event.start >= 0 && event.seconds >= 0 && event.bytes >= 0), event.name + event.detail);
  }

  expect_error<ab::AssertionError>([&] { f(Tensor::from({-1.0, 1.0}))[0].wait(); }, "AssertionError");
  expect_error<ab::ShapeError>([&] { f(Tensor::from({1.0})); }, "ShapeError");
  expect_error<ab::TypeError>([&] { f(Tensor::from({1, 1})); }, "TypeError");
  expect_error<ab::IndexError>([&] { x[2]; }, "IndexError");
  expect_error<ab::Error>([&] { ab::save(f, folder + "/no/such/folder"); }, "saving a function");
  expect_error<ab::Error>([&] { ab::save(result, folder + "/no/such/folder"); }, "saving a tensor");
  static_assert(std::is_base_of_v<ab::Error, ab::DeviceError> && std::is_base_of_v<ab::Error, ab::InternalError>);
  expect(ab::load_tensor(folder + "/tensor.npy").to_vector<std::int16_t>()[5] == 5, "load_tensor");
  expect_near(ab::load_function(folder + "/cond.ir")(Tensor::from({4.0, -1.0}))[1], {0.25, 0}, "load_function");
}

void blocks() {
  const Expr X = ab::matrix("X", ab::f64, ab::symbolic, 1);
  const Tensor whole = Tensor::from({1.0, 2.0, 3.0, 4.0}, {4, 1});
  const ab::Blocks division(ab::function({X}, {2 * X}), {whole}, /*large=*/{0}, /*axis=*/0);
  const ab::Blocks::Block block = division.block(1, 3);
  const ab::Blocks::Piece& piece = block.pieces.at(0);
  expect(division.shapes()[0][0] == 4 && piece.input == 0 && piece.axis == 0 && piece.start == 1 && piece.stop == 3,
         "a block");
  std::vector<Tensor> arguments = division.common_arguments();
  for (const std::int64_t number : block.numbers) arguments.push_back(Tensor::scalar(number));
  arguments.push_back(Tensor::from({2.0, 3.0}, {2, 1}));
  expect_near(division.function()(arguments)[0], {4, 6}, "a block's function");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (const auto part : {elementwise, shapes, reductions, linear_algebra, loops, gradients, draws, tensors, blocks})
    part();
  functions(argv[1]);
  return failures == 0 ? 0 : 1;
}
