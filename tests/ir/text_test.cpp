#include "ir/text.h"

#include <gmock/gmock.h>

#include <random>

#include "ir/build.h"
#include "ir/verify.h"

namespace abreast::ir {
namespace {

using testing::HasSubstr;

constexpr std::string_view every_op = R"(abreast_ir 2
%0 = extent as "X.shape[0]" : i64[]
%X = input as "X" : f64[%0, 3]
%k = input as "k" : i64[]
%1 = index(%k) bound %0 window 2 else index_error "slice: {} + {} > {}" : i64[]
%2 = view(%X) [%1 + @1, 2 - @0] : f64[3, 2]
%3 = view(%2) [@1, @0] : f64[2, 3]
%4 = matmul(%2, %3) : f64[3, 3]
%5, %6, %7 = lu(%4) : f64[3, 3], i64[3], f64[]
%8 = solve_triangular(%5, %2) lower unit : f64[3, 2]
%9 = gather(%8, %6) : f64[3, 2]
%10 = scatter(%2, %9, %6) add unique : f64[3, 2]
%11 = update(%X, %3) set [@0, @1] : f64[%0, 3]
%12 = require(%11) that 2 <= %0 else shape_error "{{rows}}: {}" [%0] : f64[%0, 3]
%13 = reshape(%12) : f64[3*%0]
%14 = constant [1.5, -0, nan, -inf, 5e-324, 0x7ff0000000000001] : f64[6]
%15 = concat(%13, %14) axis 0 : f64[3*%0 + 6]
%16 = argsort(%15) : i64[3*%0 + 6]
%17 = prefix(%16) max : i64[3*%0 + 6]
%18 = reduce(%10) sum axes 2 : f64[]
%19, %20, %21 = loop(%18) trips min((%0 + 1) // 2, 7) truncate_gradient 2 checkpoint as "a loop" : f64[], i64[min((%0 + 1) // 2, 7)], i64[] {
  %22 = step : i64[]
  %h = state as "h" : f64[]
  %23 = less(%h, %7) : bool[]
  %24 = cond(%23) : f64[] {
    %25 = stop_gradient(%h) : f64[]
    yield %25
  } else {
    yield %18
  }
  %26 = size %k*%22 - 9223372036854775807 : i64[]
  next %24
  yield %26
  until %23
}
%27 = iota : i64[%21]
%28 = map trips 4 must_be_parallel role chunks : f32[4] {
  %29 = step : i64[]
  %30 = cast(%29) : f32[]
  yield %30
}
return %17, %20, %27, %28
end
)";

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result(text);
  for (std::size_t k = result.find(from); k != std::string::npos; k = result.find(from, k + to.size())) {
    result.replace(k, from.size(), to);
  }
  return result;
}

std::string repeated(std::string_view text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

/// The message of the user's error, if any.
std::string error_of(std::string_view text) {
  try {
    verify(parse(text));
  } catch (const InternalError& error) {
    ADD_FAILURE() << error.what() << "\n" << text;
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Text, EveryOpReadsBack) {
  const Program program = parse(every_op);
  verify(program);
  EXPECT_EQ(print(program), every_op);
}

TEST(Text, SpacingAndLineEndsDoNotMatter) {
  for (const std::string& text :
       {replaced(every_op, "\n", "\r\n"), replaced(every_op, "\n", "\r"), "\xEF\xBB\xBF" + std::string(every_op),
        replaced(every_op, " : ", "\t:\t"), replaced(every_op, "\n", "  # \"note\n\n"), replaced(every_op, ", ", ","),
        "# title\n\n" + std::string(every_op.substr(0, every_op.size() - 1))}) {
    EXPECT_EQ(print(parse(text)), every_op);
  }
}

TEST(Text, NamesStayText) {
  const std::string name("a\"\\\n\r# }\0\xC3\xA9\xFF", 12);
  const Value x = input(name, f64, {std::nullopt});
  const Value twin = input("y", f64, {});
  const Program program = parse(print({{x, twin, input("y", i8, {})}, {x, twin}}));
  EXPECT_EQ(program.inputs[0].node().name, name);
  EXPECT_EQ(program.outputs, (Values{program.inputs[0], program.inputs[1]}));
}

TEST(Text, ConstantsAreExact) {
  std::mt19937_64 random(1);
  for (const DType type : {boolean, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64}) {
    const std::uint64_t sign = std::uint64_t{1} << (8 * byte_width(type) - 1);
    std::vector<std::uint64_t> bits = {0, 1, sign, sign + 1, sign - 1, ~std::uint64_t{0}, Literal::lowest(type).bits()};
    while (bits.size() < 600) bits.push_back(random());
    Array data = Array::zeros(type, {2, 300});
    for (std::size_t k = 0; k < bits.size(); ++k)
      data.set(static_cast<std::int64_t>(k), Literal::from_bits(type, bits[k]));
    EXPECT_EQ(*parse(print({{}, {constant(data)}})).outputs[0].as<op::Constant>()->data, data) << name_of(type);
  }
}

TEST(Text, DoesNotDependOnTheOrderOfBuilding) {
  const Value a = input("a", f64, {std::nullopt});
  const Value b = input("b", f64, {std::nullopt});
  const Value flag = input("flag", boolean, {});
  const Value shared = concat({a, b}, 0);  // evaluated in two branches
  const Value first = cond(flag, {shared}, {zeros(shared.type())})[0];
  const Value size = from_size(min(a.shape()[0], b.shape()[0]) + INT64_MIN);
  const std::string text = print({{b, flag, a}, {first, cond(flag, {first}, {shared})[0], size}});
  EXPECT_EQ(print(parse(text)), text);
}

TEST(Text, ErrorsSayWhereAndWhy) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"abreast_ir 2", "abreast_ir 3", "line 1, column 12: unknown format version \"3\""},
      {"abreast_ir 2", "", "line 2, column 1: expected \"abreast_ir 2\""},
      {"trips 4", "trips $0", "\"$0\" is not defined here"},
      {"%k = input", "$a = 1\n$a = 2\n%k = input", "\"$a\" is already defined"},
      {"matmul(%2, %3)", "matmul(%2, %2)", "line 8, column 6: matmul: the second operand is f64[3, 2], not f64[2, 2]"},
      {"matmul(%2, %3)", "matmul(%2)", "it takes 2 operands, not 1"},
      {"matmul", "frobnicate", "line 8, column 6: unknown op \"frobnicate\""},
      {"%17, %20", "%17, %h", "\"%h\" is not defined here"},
      {"%3 = view", "%2 = view", "\"%2\" is already defined"},
      {"{{rows}}: {}", "{} {}", "takes more details than it has"},
      {"{{rows}}: {}", "{:999999999}", "a brace that is not part of"},
      {"{{rows}}: {}", "{} }", "a brace that is not part of"},
      {"[@1, @0]", "[@1, @2]", "the window has no such axis"},
      {"[@1, @0]", "[@1 + @0, @0]", "at most one constant multiple"},
      {"[@1, @0]", "[@1 + 1, @0]", "its window is outside f64[3, 2]"},
      {"1.5, ", "", "5 elements do not fill f64[6]"},
      {"1.5", "1e999", "\"1e999\" is not a value of f64"},
      {": f64[6]", ": f64[4294967296, 4294967296]", "overflows"},
      {"trips 4", "trips %X", "must be an i64 scalar"},
      {"trips 4", "trips -4", "cannot be negative"},
      {"trips 4", "trips 9223372036854775807 + 1", "overflows"},
      {"trips 4", "trips " + repeated("(", 100'000), "may nest 4096 deep"},
      {"trips 4", "trips 1" + repeated("*(%0 + %k + %1 + %21)", 100), "multiplied out"},
      {"%k = input", "%e = extent : i64[]\n%k = input", "the extent \"%e\" is in no input's type"},
      {"%29 = step", "%29 = state", "one step and then its states"},
      {"\"a loop\"", "\"a loop", "no closing quote"},
      {"\"a loop\"", R"("a\q")", "escapes"},
      {"    yield %18", repeated("%c = cond(%23) : f64[] {\n", 10'000), "may nest 500 deep"},
      {"return", "\x01return", R"(unexpected character "\x01")"},
  };
  for (const auto& [from, to, message] : cases) EXPECT_THAT(error_of(replaced(every_op, from, to)), HasSubstr(message));
}

TEST(Text, EveryShorterTextIsCutShort) {
  for (std::size_t kept = every_op.find('\n'); kept + 1 < every_op.size(); ++kept)
    ASSERT_THAT(error_of(every_op.substr(0, kept)), HasSubstr("cut short")) << kept;
}

TEST(Text, Version1HasNoLastLine) {
  const std::string old = replaced(replaced(every_op, "abreast_ir 2", "abreast_ir 1"), "\nend\n", "\n");
  EXPECT_EQ(print(parse(old)), every_op);
  EXPECT_EQ(print(parse(old.substr(0, old.size() - 1))), every_op);
  for (std::size_t kept = 0; kept + 1 < old.size(); ++kept) ASSERT_NE(error_of(old.substr(0, kept)), "") << kept;
  EXPECT_THAT(error_of(old.substr(0, old.size() - 2)), HasSubstr("cut short"));
}

TEST(Text, IntricateSizesAreNamedInEachRegionThatNeedsThem) {
  const Value x = input("x", f64, {std::nullopt});
  const Value flag = input("flag", boolean, {});
  Size length = x.shape()[0];
  for (int round = 0; round < 40; ++round) length = floor_div(length, 2) + min(floor_div(length + 1, 2), 1000 - round);
  const Value chosen = cond(flag, {from_size(length)}, {from_size(2 * length)})[0];
  const std::string text = print({{x, flag}, {chosen, iota(length + as_size(chosen))}});
  EXPECT_LT(text.size(), 20'000);
  const Program loaded = parse(text);
  EXPECT_EQ(print(loaded), text);
  const auto value = [](const Size& size) { return size.evaluate([](const Symbol&) { return 5000; }); };
  EXPECT_EQ(value(loaded.outputs[1].shape()[0]), value(length) + 5000);
}

TEST(Text, LongSumsDeepSizesAndManyAxesReadBack) {
  Values parts;
  for (int k = 0; k < 300; ++k) parts.push_back(input("x" + std::to_string(k), f64, {std::nullopt}));
  Size deep = parts[0].shape()[0];
  for (int round = 0; round < 150; ++round) deep = floor_div(3 * deep, 4);
  const Shape many(200, parts[1].shape()[0]);
  const std::string text = print({parts, {concat(parts, 0), iota(deep), zeros({f64, many}), iota(product(many))}});
  EXPECT_EQ(print(parse(text)), text);
}

TEST(Text, DamagedTextIsReadOrRefusedInPlace) {
  std::mt19937 random(2);
  for (int round = 0; round < 1500; ++round) {
    std::string text(every_op);
    const std::size_t place = random() % text.size();
    const std::size_t length = random() % 4;
    text.replace(place, length, every_op.substr(random() % text.size(), round % 2 == 0 ? length : random() % 12));
    const std::string error = error_of(text);
    if (error.empty()) {
      const std::string printed = print(parse(text));
      ASSERT_EQ(print(parse(printed)), printed);
    } else {
      ASSERT_THAT(error, testing::StartsWith("parse: line ")) << text;
    }
  }
}

}  // namespace
}  // namespace abreast::ir
