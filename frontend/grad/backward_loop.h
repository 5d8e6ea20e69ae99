// The loop that runs some steps of another backwards, and sums over them the cotangents of what they capture.
//
// Its step is written in terms of the forward loop's own Params, which are replaced when it is finished.
// How a piece is summed decides the gradient's speed:
//
//   a window at the index (a sequence)      stacked, and added by one Update
//   a narrow window that slides with it     the same, for each column
//   any other window, or a gather           stacked with its indices, and added by one Scatter
//   a product                               its factors stacked, and multiplied once
//   anything at a fixed place               accumulated, or stacked and reduced if the loop needs no other state
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "frontend/grad/common.h"
#include "frontend/grad/cotangent.h"

namespace abreast::autodiff {

class BackwardLoop {
 public:
  /// Over the steps from `first` to first + count - 1.
  BackwardLoop(const op::Loop& forward, const Size& first, const Size& count);

  /// Gives the state's Param.
  Value add_state(const Value& initial, const std::string& name);
  void set_next(const Value& state, const Value& next);
  /// One step's part of the cotangent of a value that the step captures.
  void add_captured(Cotangent cotangent);

  /// The step reads this, and it may be evaluated before the loop even if no step does.
  void evaluate_before(const Value& value) { before_.push_back(value); }

  /// Everything that the step computes.
  Values step_results() const;
  /// The forward step that this step stands for, once all states are added.
  Size forward_step() const;
  /// `forward_values` says what stands for that step's states, and perhaps for other values of it.
  /// Adds the sums to `outer`, and gives the final value of each state.
  Values finish(std::unordered_map<Value, Value> forward_values, const std::string& name, Cotangents& outer);

 private:
  /// A value that exists once the loop is built.
  using Later = std::function<Value()>;

  bool varies(const Size& size) const;
  bool varies(const Shape& shape) const;
  /// Its rows are in the order of the forward steps.
  Later stack(const Value& x);
  Later sum(const Value& x);
  Later accumulate(const Type& type, const std::function<Value(const Value& so_far)>& next);
  /// Those of `before_` that the step could otherwise come to compute for itself.
  Values at_risk() const;
  Later plan_stack(const Value& x);
  void later(const Value& target, std::function<void(Cotangent&)> add);

  // Each returns false if the piece must be added up within the step.
  bool add_window(const Value& target, const Window& window);
  bool add_rows(const Value& target, const Window& window);
  bool add_sliding_window(const Value& target, const Window& window);
  bool add_scattered_window(const Value& target, Window window);
  bool add_picks(const Value& target, const Picks& picks);
  bool add_product(const Value& target, const Product& product);

  const op::Loop& forward_;
  Size first_;
  op::Loop loop_;
  Values initial_, to_stack_, before_, results_;
  bool recurrent_ = false;
  std::vector<Later> stacks_;
  std::unordered_map<Value, std::size_t> output_places_;
  std::vector<std::pair<Value, std::function<void(Cotangent&)>>> additions_;
};

}  // namespace abreast::autodiff
