// The odds of each kind of statement and size.
#include "tests/fuzz/generator.h"

namespace abreast::fuzz {

using G = Generator;

Focus focus_of(const Recipe& recipe) {
  const int roll = Dice(~recipe.seed).below(100);
  if (recipe.products || (roll >= 50 && roll < 54 && !recipe.smooth && !recipe.wide)) return Focus::Products;
  if (recipe.wide || (roll >= 95 && !recipe.smooth)) return Focus::WideLoop;
  if (roll < 8) return Focus::Slicing;
  return recipe.smooth || roll >= 30 ? Focus::None : roll < 15 ? Focus::Recurrence : Focus::Extremes;
}

void Generator::choose_theme() {
  const std::vector<int> few = {2, 3, 8, 12};
  const std::vector<int> some = {17, 24, 32, 33, 40, 65, 70};
  const std::vector<int> many = {257, 300, 1024, 1100};
  const std::vector<int> huge = {5000, 17'000, 33'000, 70'000};
  const std::vector<Statement> elementwise = {&G::arithmetic, &G::function_of_one, &G::choice};
  const std::vector<Statement> indexing = {&G::subscript, &G::update, &G::extension, &G::rearrangement, &G::window};
  const std::vector<Statement> matrices = {&G::product, &G::product, &G::linear_algebra, &G::reduction};
  const std::vector<Statement> bulk = {&G::reduction, &G::reduction, &G::running, &G::arithmetic, &G::product};
  const std::vector<Statement> regions = {&G::loop, &G::loop, &G::branch, &G::window, &G::reduction};
  const int kind = dice_.below(recipe_.smooth && dice_.percent(75) ? 5 : 11);
  const Theme themes[] = {
      {{many, some, some}, 10, 9, 20'000},
      {{some, some, few}, 20, 9, 20'000},
      {{some, few, few}, 20, 7, 20'000, indexing, indexing},
      {{some, few, few}, 30, 2, 20'000, {&G::loop}, regions},
      {{some, few, few}, 50, 2, 20'000, {&G::loop}, {&G::window, &G::subscript, &G::linear_algebra, &G::product}},
      {{many, {1030}, few}, 85, 2, 20'000, {&G::loop}, elementwise},  // prefix scans
      {{many, some, few}, 85, 2, 60'000, {&G::loop}, regions},        // maps that fill a device
      {{some, some, few}, 85, 3, 60'000, {&G::loop}, elementwise},    // loops across the rows of a state
      {{some, {70}, {8, 9}}, 90, 2, 100'000, {&G::loop}, matrices},   // heavy work in a loop
      {{some, some, some}, 80, 3, 400'000, matrices, matrices},       // libraries and tiles
      {{huge, many, some}, 70, 3, 150'000, bulk, elementwise},        // reductions in several kernels
  };
  theme_ = themes[kind];
  if (focus_of(recipe_) == Focus::None && !recipe_.smooth && dice_.percent(12))  // tables that are written in place
    theme_ = {{dice_.percent(25) ? huge : many, few, few}, 90, 1, 300'000, {&G::loop}, regions, 80};
  if (focus_of(recipe_) == Focus::WideLoop) {
    const std::vector<int> widths = {40, 70, 130, 200, 5000};
    theme_ = {{widths, dice_.percent(60) ? few : some, few}, 95, 1, 200'000};
  }
  if (focus_of(recipe_) == Focus::Products) {
    const Theme network = {
        {{3, 40, 257, 600, 1100}, some, {8, 9, 24, 33, 70}}, 95, 1, 400'000, {&G::network}, elementwise};
    const Theme regression = {{{4200, 9000, 17'000}, {3, 9, 17, 24}, few}, 95, 1, 400'000, {&G::regression}};
    theme_ = dice_.percent(70) ? network : regression;
  }
  const std::vector<Statement> slicing = {&G::repeated_slicing, &G::repeated_slicing, &G::loop};
  const std::vector<Statement> far = {&G::far_slice, &G::far_slice, &G::far_test, &G::loop};
  if (focus_of(recipe_) == Focus::Slicing) theme_ = {{some, few, few}, 60, 2, 20'000, slicing, slicing};
  if (focus_of(recipe_) == Focus::Extremes && dice_.percent(35)) theme_ = {{some, few, few}, 20, 3, 20'000, far, far};
}

Generator::Statement Generator::choose_statement() {
  static const std::vector<Statement> all = [] {
    const std::pair<Statement, int> weights[] = {{&G::function_of_one, 5},
                                                 {&G::function_of_two, 2},
                                                 {&G::arithmetic, 10},
                                                 {&G::discontinuous, 3},
                                                 {&G::bits, 2},
                                                 {&G::choice, 3},
                                                 {&G::reduction, 8},
                                                 {&G::running, 3},
                                                 {&G::product, 4},
                                                 {&G::linear_algebra, 4},
                                                 {&G::draw, 1},
                                                 {&G::complex_arithmetic, 2},
                                                 {&G::transform, 2},
                                                 {&G::iteration, 1},
                                                 {&G::array_routine, 3},
                                                 {&G::special_function, 1},
                                                 {&G::matrix_function, 2},
                                                 {&G::looped_draw, 1},
                                                 {&G::creation, 2},
                                                 {&G::rearrangement, 5},
                                                 {&G::extension, 4},
                                                 {&G::subscript, 5},
                                                 {&G::window, 3},
                                                 {&G::update, 4},
                                                 {&G::loop, 10},
                                                 {&G::branch, 3},
                                                 {&G::guarded_read, 1}};
    std::vector<Statement> list;
    for (const auto& [statement, weight] : weights) list.insert(list.end(), weight, statement);
    return list;
  }();
  if (depth_ == 0 && focus_of(recipe_) == Focus::WideLoop) return &G::wide_loop;
  if (depth_ == 0 && focus_of(recipe_) == Focus::Products) return theme_.outer[0];
  const std::vector<Statement>& favourites = depth_ == 0 ? theme_.outer : theme_.inner;
  return dice_.among(dice_.percent(75) && !favourites.empty() ? favourites : all);
}

}  // namespace abreast::fuzz
