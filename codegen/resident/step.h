// The step of a sequential loop as a resident kernel runs it: the tensors that it keeps, the tasks that compute them,
// and the phases between which a block waits for its threads. None of this depends on how many blocks there are.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "codegen/lower/evaluator.h"
#include "codegen/resident/cut.h"

namespace abreast::codegen::resident {

/// A tensor as it was when the step began, or as the step computes it.
struct Version {
  int tensor = 0;
  bool is_new = true;
  bool operator==(const Version&) const = default;
};

struct Read {
  Version version;
  /// The thread owns all that it reads.
  bool is_own = true;
};

/// The rows of `moving` times the matrix `fixed`, which no step changes.
struct Factors {
  ir::Value moving, fixed;
  /// Whether the matrix is the left factor.
  bool is_left = false;
  std::int64_t depth = 0;
  /// The moving factor is one of the step's tensors in another order, so every block reads from every other.
  bool moves_whole_tensor = false;

  Index in_moving(Index in_product, const Size& k) const;
  Index in_fixed(Index in_product, const Size& k) const;
};

enum class Kind : std::uint8_t {
  Scalars,   // every thread computes them for itself
  Elements,  // a thread for each place
  Sums,      // a warp for each place
  Totals,    // reductions to a scalar, which every thread receives
  Products,  // leave partial sums, which a task of Elements adds up
};

struct Task {
  Kind kind = Kind::Elements;
  ir::Value value;
  /// Of the value; for a total, of its terms.
  Cut cut;
  /// It computes the value's own op. If not, it only copies the value to a state or an output.
  bool defines = false;
  std::optional<int> tensor = std::nullopt, output = std::nullopt;
  std::optional<Factors> factors = std::nullopt;
  std::vector<Read> reads = {};
  /// For one place, as in cost::ResidentStep::Sweep.
  double work = 0, own_bytes = 0, across_bytes = 0, outer_bytes = 0;
};

/// Whether two products have the same matrix, and share out its columns alike.
bool are_twins(const Task& a, const Task& b);

struct Phase {
  Kind kind = Kind::Elements;
  std::vector<Task> tasks;
};

struct Tensor {
  ir::Value value;
  Cut cut;
  bool is_state = false;
  /// The phase that computes its new version.
  std::size_t phase = 0;
  /// Whether it is read from memory by the owners of its elements, by others, and as the whole factor of a product.
  bool is_read_by_owner = false, is_read_across = false, is_multiplied = false;
  /// A state whose old version is read after the new one is written, or by others meanwhile.
  bool is_read_late = false, is_read_meanwhile = false;

  bool is_scalar() const { return ir::product(value.shape()) == Size(1); }
};

struct Step {
  const ir::Node* node = nullptr;
  const ir::Scope* body = nullptr;
  StoragePlanner storage = {};
  Size rows = 1;
  /// Some row needs another.
  bool rows_mix = false;
  /// The states come first.
  std::vector<Tensor> tensors = {};
  std::unordered_map<ir::Value, Version> versions = {};
  std::vector<Phase> phases = {};

  const ir::op::Loop& loop() const { return *node->as<ir::op::Loop>(); }
  /// For each phase, whether a team of several blocks must meet before it. `is_sent` tells the tensors that reach
  /// products without a meeting.
  std::vector<bool> meetings(const std::function<bool(const Tensor&)>& is_sent) const;
};

/// Nothing, if the step has an op or a size that a resident kernel cannot serve.
std::optional<Step> study_step(const ir::Scope& scope, const ir::Node& loop, bool holds_matrices,
                               const ir::Target& target, SizeFacts& facts);

/// One term of a reduction, or of a product, that has one result.
Tuple term_of_total(Evaluator& evaluator, const ir::Node& total, const Index& index);

/// Lets an evaluator see the step's own values through `supply`, and all others as `outer` does, if there is one.
class StepSurroundings final : public Surroundings {
 public:
  using Supply = std::function<std::optional<Id>(const ir::Value&, const Index&)>;

  StepSurroundings(const ir::Scope& body, Surroundings* outer, Supply supply)
      : body_(body), outer_(outer), supply_(std::move(supply)) {}

  std::optional<Id> element_of(const ir::Value& value, const Index& index) override { return supply_(value, index); }
  std::optional<Memory> memory_of(const ir::Value& value) override {
    return outer_ != nullptr ? outer_->memory_of(value) : std::nullopt;
  }
  int failure_number(const ir::Failure& failure) override {
    return outer_ != nullptr ? outer_->failure_number(failure) : 0;
  }
  const std::vector<ir::Scope>& regions_of(const ir::Node& node) override {
    return body_.regions.contains(&node) ? body_.regions.at(&node) : outer_->regions_of(node);
  }
  void note_copy(const ir::Value& /*value*/) override {}

 private:
  const ir::Scope& body_;
  Surroundings* outer_;
  Supply supply_;
};

}  // namespace abreast::codegen::resident
