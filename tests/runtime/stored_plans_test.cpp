#include "runtime/stored_plans.h"

#include <gmock/gmock.h>

#include <array>
#include <filesystem>

#include "runtime/encoding.h"
#include "tests/support/scratch.h"

namespace abreast::runtime {
namespace {

const Size n(ir::Symbol{.id = 0}), k(ir::Symbol{.id = 1});

TEST(Encoding, KeepsEveryFieldOfAStructThatItHasNotBeenToldOf) {
  struct Inner {
    std::optional<Size> some, none;
    bool operator==(const Inner&) const = default;
  };
  struct Outer {
    std::variant<int, Inner, std::string> choice;
    std::vector<std::string> texts;
    DType dtype = f64;
    double number = 0;
    bool operator==(const Outer&) const = default;
  };
  const Outer outer = {Inner{ir::floor_div(ir::min(n, k) * n - 3, 7), {}}, {"", {'a', '\0', 'b'}}, u8, -0.5};
  EXPECT_EQ(decode<Outer>(encode(outer)), outer);
  EXPECT_NE(encode(std::string("ab"), std::string("c")), encode(std::string("a"), std::string("bc")));
}

TEST(Encoding, WritesASharedPartOfASizeOnce) {
  Size size = n;
  for (int round = 0; round < 60; ++round) size = ir::max(size - k, ir::floor_div(size, 2));
  const std::string bytes = encode(size);
  EXPECT_LT(bytes.size(), 20'000U);
  EXPECT_EQ(decode<Size>(bytes), size);
}

class PlansOnDisk : public testing::Test {
 protected:
  /// For n from `least` to `most`. Its loop's trips tell it from others.
  static Plan plan_for(std::int64_t least, std::int64_t most) {
    Plan plan;
    plan.guards = {n - least, most - n};
    plan.commands.push_back({command::Loop{.trips = least, .body = {{command::Release{7}}}}});
    return plan;
  }
  static std::optional<std::int64_t> found(const StoredPlans& plans, std::int64_t length) {
    const std::optional<Plan> plan = plans.find(std::array{length});
    return plan ? std::get<command::Loop>(plan->commands.at(0).action).trips.constant() : std::nullopt;
  }

  support::ScratchFolder scratch;
  DiskCache cache{scratch.path(), 1 << 20};
};

TEST_F(PlansOnDisk, ServeOnlyTheirOwnRecipeAndGuards) {
  StoredPlans(cache, "recipe").add(plan_for(1, 4));
  StoredPlans(cache, "recipe").add(plan_for(17, 64));
  const StoredPlans plans(cache, "recipe");
  EXPECT_EQ(found(plans, 4), 1);
  EXPECT_EQ(found(plans, 20), 17);
  EXPECT_EQ(found(plans, 5), std::nullopt);
  EXPECT_EQ(found({cache, "another"}, 4), std::nullopt);
}

TEST_F(PlansOnDisk, AreMadeAgainWhicheverEntryIsLost) {
  const StoredPlans plans(cache, "recipe");
  plans.add(plan_for(1, 4));
  const std::vector<std::filesystem::path> entries(std::filesystem::directory_iterator(scratch.path()), {});
  ASSERT_EQ(entries.size(), 2U);
  for (const std::filesystem::path& entry : entries) {
    std::filesystem::resize_file(entry, file_size(entry) - 1);
    EXPECT_EQ(found(plans, 2), std::nullopt);
    plans.add(plan_for(1, 4));
    EXPECT_EQ(found(plans, 2), 1);
  }
}

}  // namespace
}  // namespace abreast::runtime
