// Builds random programs through the public API.
//
// A program is a list of statements, each of which adds values to a pool, and loops and branches hold lists of their
// own. No choice is ever rejected: an operand of the wrong shape is reduced, indexed and broadcast until it fits.
//
// Each statement rolls dice of its own, and picks from the pool by hashing its roll with each value's identity. So
// leaving a statement out changes only those that used it, which is how a failure is shrunk.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "abreast/abreast.h"
#include "tests/fuzz/dice.h"
#include "tests/fuzz/sample.h"

namespace abreast::fuzz {

/// The length of an axis.
struct Extent {
  Expr size;
  /// Over all calls and steps.
  std::int64_t least = 0, most = 0;
  /// Extents with one identity are equal.
  std::uint64_t id = 0;
  /// It may differ between the steps of a loop.
  bool varies = false;
  /// The length in each call, if an input can have this extent.
  std::vector<std::int64_t> lengths = {};
};
using Shape = std::vector<Extent>;

struct Item {
  Expr expr;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  DType dtype() const { return expr.dtype(); }
};

Extent fixed(std::int64_t length);
Sizes sizes_of(const Shape& shape);
std::int64_t most_elements(const Shape& shape);
Shape without(Shape shape, int axis);
Shape joined(Shape first, const Shape& second);
/// x, with `index` applied to one axis.
Expr along(const Expr& x, int axis, const Index& index);

class Generator {
 public:
  explicit Generator(const Recipe& recipe) : recipe_(recipe), dice_(recipe.seed) {}
  Sample run();

 private:
  struct Entry {
    Item item;
    std::uint64_t id;
    double weight;
    bool used = false;
  };
  struct State;
  using Statement = void (Generator::*)();
  /// Many optimisations apply only to a certain form at a certain size, which even chances would seldom reach.
  struct Theme {
    /// The lengths that each of the three extents may have when it is long, and the chance of that.
    std::vector<std::vector<int>> long_lengths;
    int long_chance;
    /// The most statements, and the most elements in one value over all the steps around it.
    int statements;
    std::int64_t budget;
    /// Most statements are among these, at the top level and within loops and branches.
    std::vector<Statement> outer = {}, inner = {};
    /// The chance that a loop's state is a table, which each step writes to in several places.
    int table_chance = 8;
  };

  // themes.cpp
  void choose_theme();
  Statement choose_statement();

  // generator.cpp: statements, the pool and operands.
  bool keep(std::uint64_t part);
  void statements(int count);
  /// Runs `build` with a pool that is restored afterwards.
  void nested(const std::function<void()>& build);
  void add(const Expr& expr, Shape shape);
  void choose_extents();
  void choose_outputs();
  void choose_options();
  /// Whether a value of this shape is cheap enough to interpret here.
  bool affordable(const Shape& shape) const;
  Extent derived(const Expr& size, std::int64_t least, std::int64_t most, bool varies);
  Extent any_extent(const Shape& beside = {});
  Shape any_shape(int least_rank = 0, int most_rank = 3);
  DType any_type();
  DType float_type();
  Item operand(int least_rank = 0);
  /// Has exactly this shape, or if `may_broadcast`, one that broadcasts to it.
  Expr operand(const Shape& shape, std::optional<DType> type = std::nullopt, bool may_broadcast = false);
  Expr conform(Item item, const Shape& shape, bool may_broadcast);
  Expr remove_axis(const Item& item, int axis);
  Expr as_float(const Expr& x);
  Expr as_number(const Expr& x);
  /// Floats are brought within [-1, 1], so that loops and products do not overflow.
  Expr tame(const Expr& x);
  Expr condition(const Shape& shape);
  /// Valid positions along an axis of `bound` > 0 elements, some negative.
  Expr positions(const Shape& shape, const Expr& bound, bool may_be_negative = true);

  // inputs.cpp
  Item input(const Shape& shape, DType type, bool is_extreme = false);

  // ops.cpp
  void function_of_one();
  void function_of_two();
  void arithmetic();
  void discontinuous();
  void bits();
  void choice();
  void reduction();
  void running();
  void product();
  void linear_algebra();
  void draw();

  // routines.cpp
  /// Within [-1, 1], and not NaN.
  Expr finite(const Shape& shape, DType type);
  void array_routine();
  void special_function();
  void matrix_function();
  void looped_draw();

  // signals.cpp
  void complex_arithmetic();
  void transform();
  void iteration();

  // indexing.cpp
  void creation();
  void rearrangement();
  void extension();
  void subscript();
  void window();
  void update();
  Item part_of(const Item& x);

  // slicing.cpp
  void repeated_slicing();
  void far_slice();
  void far_test();
  Expr far_integer();

  // loops.cpp
  void loop();
  void branch();
  void guarded_read();
  State make_state(const Extent& trips, bool folds);
  State make_buffer(const Extent& trips);
  State make_recurrence();
  State make_table();

  // wide_loops.cpp
  void wide_loop();
  Expr layer(const Expr& x, const Expr& other, const Shape& shape, bool is_local);
  // networks.cpp
  void network();
  void regression();
  Expr times_matrix(const Expr& rows, const Extent& from, const Extent& to, DType type);
  /// Rows of the same shape, by way of one product or several.
  Expr layers(const Item& rows, const Extent& hidden);

  // writes.cpp
  /// The buffer, of integers, after a few writes. They read `versions` of it, to which they add their own.
  Expr write_to(const Expr& buffer, const Shape& shape, std::vector<Expr>& versions, int depth);

  const Recipe& recipe_;
  Dice dice_;
  Sample sample_;
  Theme theme_ = {};
  std::vector<Entry> pool_;
  Shape extents_;
  /// The indices of the open loops.
  std::vector<Expr> indices_;
  /// How often the present statement may run, how deep it is nested, and how likely its values are to be picked.
  std::int64_t repeats_ = 1;
  int depth_ = 0;
  double weight_ = 1;
  /// The present statement, and how many values it has added.
  std::uint64_t statement_ = 0, added_ = 0;
};

inline constexpr std::size_t call_count = 2;

}  // namespace abreast::fuzz
