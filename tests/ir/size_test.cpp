#include "ir/size.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "abreast/error.h"
#include "ir/assumptions.h"
#include "ir/guards.h"
#include "ir/size_evaluate.h"

namespace abreast::ir {
namespace {

// n, w, i and j are nonnegative; s has any sign.
struct SizeTest : testing::Test {
  const Size n{Symbol{0, true}}, w{Symbol{1, true}}, s{Symbol{2, false}}, i{Symbol{3, true}}, j{Symbol{4, true}};

  static std::string text(const Size& size) {
    return size.to_string([](const Symbol& symbol) { return std::string(1, "nwsij"[symbol.id]); });
  }

  /// For i in [0, n) and j in [0, i].
  Bounds range(const Size& size) const {
    return bounds(size, [&](const Symbol& symbol) -> std::optional<Bounds> {
      if (symbol.id < 3) return std::nullopt;
      return Bounds{0, symbol.id == 3 ? n - 1 : i};
    });
  }
};

TEST_F(SizeTest, Simplifies) {
  const std::vector<std::pair<Size, std::string>> cases = {
      {(i + 3) - i, "3"},
      {(n + 1) * (n - 1), "n*n - 1"},
      {floor_div(s, n) * n + mod(s, n), "s"},
      {floor_div(s, 1), "s"},
      {floor_div(s, 0), "0"},
      {floor_div(-7, 2), "-4"},
      {floor_div(4 * n + s + 9, 4), "n + ((s + 1) // 4) + 2"},
      {floor_div(6 * s + 3, 4), "(3*s + 1) // 2"},
      {floor_div(floor_div(s, 2), 3), "s // 6"},
      {floor_div(mod(s, 4), 4), "0"},
      {floor_div(min(n, 3), 4), "0"},
      {floor_div(n * w, n), "(n*w) // n"},  // n may be zero
      {floor_div(n * n * w, n), "n*w"},
      {floor_div(max(n, 1) * w + i, max(n, 1)), "w + (i // max(n, 1))"},
      {floor_div(4 * s, 6 * n), "(2*s) // (3*n)"},
      {floor_div(1, 2 * s), "1 // (2*s)"},
      {min(n, n + w), "n"},
      {min(min(s, n), s), "min(n, s)"},
      {max(min(w, n), 0), "min(n, w)"},
      {min(min(n, 5), 3), "min(n, 3)"},
      {max(max(n - 1, 0) - 1, 0), "max(n - 2, 0)"},
      {max(min(i + w, n) - min(i, n), 0), "min(w + i, n) - min(n, i)"},
      {3 - i, "3 - i"},
  };
  for (const auto& [size, expected] : cases) EXPECT_EQ(text(size), expected);
}

TEST_F(SizeTest, ProvesSigns) {
  for (const Size& size : {n - min(i, n), s * s, max(s, 0), mod(s, 4), 3 - mod(s, 4), mod(n, w), n - floor_div(n, w),
                           ceil_div(n, 4) * 4 - n, n - ceil_div(n, 4), max(s, n) - min(s, n)}) {
    EXPECT_TRUE(size.is_nonnegative()) << text(size);
  }
  for (const Size& size : {s, n - 1, n - w, mod(s, w), w - 1 - mod(n, w)})
    EXPECT_FALSE(size.is_nonnegative()) << text(size);
}

TEST_F(SizeTest, RepeatedSlicesStaySmall) {
  Size length = n;
  for (int k = 0; k < 100; ++k) length = max(length - min(1, length), 0);
  EXPECT_EQ(text(length), "max(n - 100, 0)");
}

TEST_F(SizeTest, ClampsOfOneQuantityStaySmall) {
  const auto smoothed = [](Size length) {
    for (int k = 0; k < 100; ++k) length = min(length, 1) + max(length - 2, 0) + max(length - max(length - 1, 0), 0);
    return length;
  };
  for (const Size& first : {n, max(n - i, 0), min(n, w)}) {
    const Size last = smoothed(first);
    EXPECT_LT(text(last).size(), 300);
    for (std::int64_t length = 0; length < 6; ++length)
      EXPECT_EQ(last.evaluate(std::array<std::int64_t, 4>{length, 9, 0, 0}), length == 1 ? 2 : length);
  }
}

TEST_F(SizeTest, RandomClampsOfOneQuantityKeepTheirValues) {
  std::mt19937 random(3);
  const auto small = [&] { return static_cast<std::int64_t>(random() % 7) - 3; };
  for (int round = 0; round < 200; ++round) {
    const bool is_signed = round % 2 == 0;
    Size size = is_signed ? s : n;
    std::vector<std::int64_t> points(41);
    std::iota(points.begin(), points.end(), is_signed ? -20 : 0);
    std::vector<std::int64_t> values = points;
    for (int level = 0; level < 6; ++level) {
      const std::int64_t a = small(), b = small(), c = small();
      size = max(a * size + b, 0) + min(size, c);
      for (std::int64_t& value : values) value = std::max<std::int64_t>(a * value + b, 0) + std::min(value, c);
    }
    for (std::size_t k = 0; k < points.size(); ++k)
      ASSERT_EQ(size.evaluate([&](const Symbol&) { return points[k]; }), values[k]) << text(size);
  }
}

TEST_F(SizeTest, OrderDependsOnlyOnRelativeIds) {
  const Size size = min(j, n) * w + floor_div(i + s, 3) + max(s, w) + n * j + min(i, w);
  const Size shifted = size.substitute([](const Symbol& x) { return Size(Symbol{x.id * 977 + 5, x.nonnegative}); });
  EXPECT_EQ(shifted.to_string([](const Symbol& x) { return std::string(1, "nwsij"[x.id / 977]); }), text(size));
}

TEST_F(SizeTest, OverflowIsAnError) {
  const std::int64_t big = std::int64_t{1} << 62;
  EXPECT_THROW(n * big * 2, ShapeError);
  EXPECT_THROW(floor_div(INT64_MIN, -1), ShapeError);
  EXPECT_THROW((n * w).evaluate(std::array<std::int64_t, 2>{big, 4}), ShapeError);
  EXPECT_EQ((n * w * s).evaluate(std::array<std::int64_t, 3>{big, 4, 0}), 0);
}

TEST_F(SizeTest, OnlyTheWholeMustFit) {
  const std::array<std::int64_t, 5> ends = {5, 0, INT64_MIN, INT64_MAX, 0};
  EXPECT_EQ(max(s - i, 0).evaluate(ends), 0);
  EXPECT_EQ(min(-s, n).evaluate(ends), 5);
  EXPECT_EQ(mod(s, n).evaluate(ends), 2);
  EXPECT_THROW((i - s).evaluate(ends), ShapeError);
  EXPECT_EQ(evaluate_saturated(i - s, ends), INT64_MAX);
  EXPECT_EQ(evaluate_saturated(s - i, ends), INT64_MIN);
}

TEST_F(SizeTest, SharedAtomsAreVisitedOnce) {
  const auto shuffled = [](Size length) {
    for (int round = 0; round < 80; ++round) length = floor_div(length, 2) + floor_div(length + 1, 2);
    return length;
  };
  const Size length = shuffled(n);  // as a tree, 2^80 atoms
  EXPECT_EQ(length, shuffled(n));
  EXPECT_NE(length, shuffled(w));
  EXPECT_EQ(length.symbols().size(), 1);
  EXPECT_EQ(length.evaluate(std::array<std::int64_t, 1>{77}), 77);
  EXPECT_EQ(length.substitute([](const Symbol&) { return Size(12); }), 12);
  EXPECT_TRUE(range(shuffled(i)).lower.value_or(-1).is_nonnegative());
  EXPECT_EQ(text(length), "(... // ...) + (... // ...)");
}

TEST_F(SizeTest, BoundsKeepWhatCancels) {
  const std::vector<std::array<Size, 3>> cases = {
      {3 * i + 1, 1, 3 * n - 2},
      {i - j, 0, n - 1},
      {min(i + w, n) - i, min(w, 1), min(w, n)},
      {min(i + w, n) - min(i, n), min(w, 1), min(w, n)},
      {floor_div(i, 4), 0, floor_div(n - 1, 4)},
      {s * i, min(0, s * n - s), max(0, s * n - s)},
  };
  for (const auto& [size, lower, upper] : cases) {
    EXPECT_EQ(text(range(size).lower.value_or(-99)), text(lower)) << text(size);
    EXPECT_EQ(text(range(size).upper.value_or(-99)), text(upper)) << text(size);
  }
  EXPECT_EQ(range(mod(i, 4)).upper, min(n - 1, 3));
  EXPECT_TRUE(range(mod(i, 4)).lower.value_or(-1).is_nonnegative());
  const Bounds open = bounds(i + s, [](const Symbol& x) { return x.id == 3 ? std::optional(Bounds{}) : std::nullopt; });
  EXPECT_EQ(open.lower, s);
  EXPECT_EQ(open.upper, std::nullopt);
}

TEST_F(SizeTest, AWindowThatMayCountFromTheEndIsBoundedByItsWidth) {
  const auto from_start = [&](const Size& position) { return position - n * max(min(position, 0), -1); };
  const Size length = max(min(from_start(s + 3), n) - max(from_start(s), 0), 0);
  const auto any_start = [&](const Symbol& x) { return Size(x) == s ? std::optional(Bounds{}) : std::nullopt; };
  EXPECT_EQ(max(bounds(length, any_start).upper.value_or(n), 3), 3);
}

using Point = std::array<std::int64_t, 5>;

/// A size beside its values at some points, computed without it.
struct Sample {
  Size size;
  std::vector<std::int64_t> values;
};

std::int64_t divide_down(std::int64_t a, std::int64_t b) { return b == 0 ? 0 : (a - ((a % b) + b) % b) / b; }

Sample random_size(std::mt19937& random, const std::vector<Point>& points, int depth) {
  Sample result;
  if (depth == 0 || random() % 8 == 0) {
    const std::uint64_t leaf = random() % 7;
    const auto number = static_cast<std::int64_t>(random() % 10) - 3;
    result.size = leaf < 5 ? Size(Symbol{leaf, leaf != 2}) : number;
    for (const Point& point : points) result.values.push_back(leaf < 5 ? point[leaf] : number);
    return result;
  }
  const Sample a = random_size(random, points, depth - 1);
  const Sample b = random_size(random, points, static_cast<int>(random() % static_cast<unsigned>(depth)));
  const std::size_t op = random() % 8;
  const std::array<std::function<Size(const Size&, const Size&)>, 8> ops = {
      std::plus(), std::minus(), std::multiplies(), floor_div, mod, ceil_div, min, max};
  result.size = ops[op](a.size, b.size);
  for (std::size_t k = 0; k < points.size(); ++k) {
    const std::int64_t x = a.values[k];
    const std::int64_t y = b.values[k];
    const std::array values = {
        x + y,          x - y,         x * y, divide_down(x, y), x - divide_down(x, y) * y, -divide_down(-x, y),
        std::min(x, y), std::max(x, y)};
    result.values.push_back(values[op]);
  }
  return result;
}

TEST_F(SizeTest, RandomSizesKeepTheirValuesSignsAndBounds) {
  std::mt19937 random(1);
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random()) % end; };
  for (int round = 0; round < 3000; ++round) {
    std::vector<Point> points(24);
    for (Point& p : points) {
      p = {below(7), below(5), below(11) - 5, 0, 0};
      p[3] = below(std::max<std::int64_t>(p[0], 1));
      p[4] = below(p[3] + 1);
    }
    const auto [size, values] = random_size(random, points, 2 + round % 3);
    const bool nonnegative = size.is_nonnegative();
    const Bounds limits = range(size);
    for (const auto& limit : {limits.lower, limits.upper}) {
      ASSERT_FALSE(limit && (limit->depends_on({3}) || limit->depends_on({4}))) << text(size);
    }
    for (std::size_t k = 0; k < points.size(); ++k) {
      ASSERT_EQ(size.evaluate(points[k]), values[k]) << text(size);
      ASSERT_TRUE(!nonnegative || values[k] >= 0) << text(size);
      if (points[k][0] == 0) continue;  // i has no range
      ASSERT_LE(limits.lower.value_or(values[k]).evaluate(points[k]), values[k]) << text(size);
      ASSERT_GE(limits.upper.value_or(values[k]).evaluate(points[k]), values[k]) << text(size);
    }
    const Size pinned = size.substitute(
        [&](const Symbol& x) { return x.id % 2 == 0 ? std::optional<Size>(points[0][x.id]) : std::nullopt; });
    ASSERT_EQ(pinned.evaluate(points[0]), values[0]) << text(size);
  }
}

TEST_F(SizeTest, ImpliedGuardsAreDropped) {
  const std::vector<Size> guards = {n - 1, 9 - floor_div(n, 8), 64 - n, n - 17, 100 - n * w, 4 - floor_div(n, 8)};
  EXPECT_EQ(without_implied(guards), (std::vector<Size>{n - 17, 64 - n, 4 - floor_div(n, 8), 100 - n * w}));
  EXPECT_EQ(without_implied(std::span(guards).first(4)), (std::vector<Size>{n - 17, 64 - n}));
}

TEST_F(SizeTest, TheGuardsThatAreKeptPassTheSameCalls) {
  std::mt19937 random(2);
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random()) % end; };
  int dropped = 0;
  for (int round = 0; round < 3000; ++round) {
    const std::vector<Size> guards = {
        n - 2, 6 - n, 4 - w, s + 5, 5 - s, 3 - i, random_size(random, {}, 2 + (round % 3)).size + below(12)};
    const std::vector<Size> kept = without_implied(guards);
    dropped += kept.size() < guards.size() ? 1 : 0;
    for (int k = 0; k < 24; ++k) {
      const Point point = {1 + below(7), below(6), below(13) - 6, below(5), below(9)};
      const auto passes = [&](const Size& guard) { return guard.evaluate(point) >= 0; };
      ASSERT_EQ(std::ranges::all_of(kept, passes), std::ranges::all_of(guards, passes)) << text(guards.back());
    }
  }
  EXPECT_GT(dropped, 500);
}

TEST_F(SizeTest, AssumptionsGuardEachAnswer) {
  const auto guards = [&](const std::function<bool(Assumptions&)>& ask) {
    Assumptions sizes;
    sizes.suppose(*n.symbol(), 6);
    std::string all = ask(sizes) ? "yes" : "no";
    for (const Size& guard : sizes.guards()) all += "; " + text(guard);
    return all;
  };
  EXPECT_EQ(guards([&](Assumptions& a) { return a.at_most(n, 8) && a.at_most(n, 8); }), "yes; 8 - n");
  EXPECT_EQ(guards([&](Assumptions& a) { return a.at_most(n, 4); }), "no; n - 5");
  EXPECT_EQ(guards([&](Assumptions& a) { return a.at_most(n, n + i); }), "yes");
  EXPECT_EQ(guards([&](Assumptions& a) { return a.at_most(i, n); }), "no");
  EXPECT_EQ(guards([&](Assumptions& a) { return a.equal(n, 6); }), "yes; 6 - n; n - 6");
  EXPECT_EQ(guards([&](Assumptions& a) { return a.equal(n, 2); }), "no; max(2 - n, n - 2) - 1");
  EXPECT_EQ(guards([&](Assumptions& a) { return a.divides(3, n); }), "yes; 3*(n // 3) - n");
  EXPECT_EQ(guards([&](Assumptions& a) { return a.divides(4, 8 * i); }), "yes");
  EXPECT_EQ(guards([&](Assumptions& a) { return a.pin(n, 8) == 6; }), "yes; 6 - n; n - 6");
  EXPECT_EQ(guards([&](Assumptions& a) { return a.pin(n, 4).has_value(); }), "no; n - 5");
}

}  // namespace
}  // namespace abreast::ir
