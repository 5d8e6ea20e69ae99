#include "codegen/resident/lowering.h"

#include <algorithm>
#include <deque>
#include <map>

#include "codegen/kernel/loads_ahead.h"
#include "codegen/kernel/merge_accesses.h"
#include "codegen/resident/held_product.h"
#include "codegen/resident/homes.h"
#include "codegen/resident/total.h"

namespace abreast::codegen::resident {
namespace {

using ir::Value;

class Lowering {
 public:
  Lowering(Builder& builder, Choice& choice, const std::vector<Memory>& results, Surroundings& outer)
      : b_(builder),
        choice_(choice),
        step_(choice.step),
        loop_(step_.loop()),
        results_(results),
        group_(builder, cost::warp, cost::register_tile),
        team_(group_, choice.layout, step_.rows),
        surroundings_(*step_.body, &outer, [this](const Value& value, const Index& at) { return supply(value, at); }),
        products_(hold_products()),
        totals_(prepare_totals()),
        homes_(team_, choice) {}

  /// Gives the kernel's loop over the steps.
  std::optional<Id> run() {
    team_.take_turns([&](const Size& turn) {
      const Id stamps_a_turn = b_.add(b_.cast(b_.integer(loop_.trips), u32), b_.constant(u32, 1));
      stamps_before_ = b_.mul(b_.cast(b_.index(turn), u32), stamps_a_turn);
      start_states();
      finish_states(run_steps());
    });
    return steps_loop_;
  }

  const Workspace& workspace() const { return team_.workspace(); }

 private:
  /// What the running thread is computing.
  struct Visit {
    const Task* task = nullptr;
    /// Null where it owns nothing.
    const Place* place = nullptr;
    /// What the phase has computed there, by the value's id and the band.
    std::map<std::pair<std::uint64_t, int>, Id> computed = {};
  };

  Evaluator evaluator() { return {group_, step_.storage, surroundings_}; }
  Id element_alone(const Value& value, const Index& index) {
    Id element = 0;
    group_.apart([&] { element = evaluator().element(value, index); });
    return element;
  }
  static Index origin(const Value& scalar) { return unflatten(0, scalar.shape()); }

  std::map<std::uint64_t, HeldProduct> hold_products() {
    std::map<std::uint64_t, HeldProduct> products;
    auto layout = choice_.layout.matrices.begin();
    for (const Phase& phase : step_.phases) {
      if (phase.kind != Kind::Products) continue;
      for (const Task& task : phase.tasks) {
        HeldProduct product(team_, task, *layout++);
        const auto twin =
            std::ranges::find_if(products, [&](const auto& earlier) { return are_twins(earlier.second.task(), task); });
        if (twin != products.end()) {
          product.share_matrix(twin->second);
        } else {
          product.load_matrix([&](const Index& index) { return element_alone(task.factors->fixed, index); });
        }
        products.emplace(task.value.id(), std::move(product));
      }
    }
    return products;
  }

  std::map<std::uint64_t, Total> prepare_totals() {
    std::map<std::uint64_t, Total> totals;
    for (const Phase& phase : step_.phases) {
      for (const Task& task : phase.tasks) {
        if (task.kind == Kind::Totals) totals.try_emplace(task.value.id(), team_, task);
      }
    }
    return totals;
  }

  Moment after(const Size& steps) {
    return {steps, b_.add(b_.add(stamps_before_, b_.constant(u32, 1)), b_.cast(b_.index(steps), u32))};
  }

  std::optional<Id> supply(const Value& value, const Index& index) {
    if (visit_.task == nullptr) return std::nullopt;
    if (value == loop_.index) return b_.integer(counter_);
    const Task& task = *visit_.task;
    const auto found = step_.versions.find(value);
    if (found == step_.versions.end() || (task.defines && &value.node() == &task.value.node())) return std::nullopt;
    const auto [number, is_new] = found->second;
    const Tensor& tensor = step_.tensors[number];
    if (tensor.is_scalar()) return scalars_.at(number);

    const Moment& moment = is_new ? new_ : old_;
    const std::optional<int> band =
        visit_.place != nullptr ? tensor.cut.own_band(index, task.cut, *visit_.place) : std::nullopt;
    if (!band) return is_sent_to(task) ? homes_.receive(number, moment, index) : homes_.load(number, moment, index);
    const auto computed = visit_.computed.find({value.id(), *band});
    return computed != visit_.computed.end() ? computed->second : homes_.load_own(number, moment, *visit_.place, *band);
  }

  bool is_sent_to(const Task& task) const {
    return task.kind == Kind::Products && task.factors->moves_whole_tensor &&
           homes_.is_sent(step_.tensors[task.reads[0].version.tensor]);
  }

  void store_once(const Memory& memory, Id value) {
    b_.when(b_.both(b_.is_equal(team_.thread(), 0), b_.is_equal(b_.block(), 0)), [&] { b_.store(memory, value); });
  }

  /// Every team computes a tensor that has no rows, and the first stores it.
  void store_result(const Memory& memory, const Cut& cut, const Place& place, int band, Id value) {
    const Id is_first = b_.is_equal(cut.has_rows() ? 0 : team_.first_row(), 0);
    b_.when(is_first, [&] { b_.store(memory.at(cut.index(place, band)), value); });
  }

  void start_states() {
    const Moment start = after(0);
    for (int k = 0; k < std::ssize(loop_.states); ++k) {
      const Value& initial = step_.node->operands[k];
      const Cut& cut = step_.tensors[k].cut;
      if (step_.tensors[k].is_scalar()) {
        scalar_states_[k] = b_.variable(element_alone(initial, origin(initial)));
        continue;
      }
      team_.for_each_place(cut, 1, [&](const Place& place) {
        for (int band = 0; band < cut.bands; ++band)
          homes_.store(k, start, place, band, element_alone(initial, cut.index(place, band)));
      });
    }
    team_.meet();
  }

  void finish_states(const Size& steps) {
    const Moment end = after(steps);
    for (int k = 0; k < std::ssize(loop_.states); ++k) {
      const Cut& cut = step_.tensors[k].cut;
      if (step_.tensors[k].is_scalar()) {
        store_once(results_[k], b_.read(scalar_states_.at(k)));
        continue;
      }
      team_.for_each_place(cut, 1, [&](const Place& place) {
        for (int band = 0; band < cut.bands; ++band)
          store_result(results_[k], cut, place, band, homes_.load_own(k, end, place, band));
      });
    }
    if (loop_.until) store_once(results_.back(), b_.integer(steps));
  }

  /// Gives the number that ran.
  Size run_steps() {
    const Id steps = b_.variable(b_.index(0));
    const auto step = [&](const Size& counter) {
      steps_loop_ = b_.index(counter);
      b_.assign(steps, b_.index(counter + 1));
      run_step(counter);
    };
    b_.loop(loop_.trips, step, 1);
    visit_ = {};
    return b_.position(b_.read(steps), 0, loop_.trips);
  }

  void run_step(const Size& counter) {
    counter_ = counter;
    old_ = after(counter);
    new_ = after(counter + 1);
    for (const auto& [state, variable] : scalar_states_) scalars_[state] = b_.read(variable);
    const std::vector<bool> meets = step_.meetings([&](const Tensor& tensor) { return homes_.is_sent(tensor); });
    for (std::size_t k = 0; k < step_.phases.size(); ++k) {
      const Phase& phase = step_.phases[k];
      if (meets[k]) team_.meet();
      switch (phase.kind) {
        case Kind::Scalars: run_scalars(phase); break;
        case Kind::Elements: run_places(phase, 1); break;
        case Kind::Sums: run_places(phase, cost::warp); break;
        case Kind::Totals: run_totals(phase); break;
        case Kind::Products: run_products(phase); break;
      }
    }
    if (loop_.until) b_.break_if(scalars_.at(step_.versions.at(loop_.until).tensor));
  }

  Memory output_row(int output) const { return results_[loop_.states.size() + output].at({&counter_, 1}); }

  void run_scalars(const Phase& phase) {
    bool reads_tensors = false;
    for (const Task& task : phase.tasks) {
      visit_ = {&task};
      const Id value = element_alone(task.value, origin(task.value));
      if (task.output) store_once(output_row(*task.output), value);
      if (task.tensor && task.defines) scalars_[*task.tensor] = value;
      if (task.tensor && !task.defines) b_.assign(scalar_states_.at(*task.tensor), value);
      reads_tensors = reads_tensors || !std::ranges::all_of(task.reads, &Read::is_own);
    }
    if (reads_tensors) team_.wait_for_block();
  }

  // All is computed before anything is stored, since a state may be overwritten where it lies.
  void run_places(const Phase& phase, int lanes) {
    team_.for_each_place(phase.tasks[0].cut, lanes, [&](const Place& place) {
      visit_ = {.place = lanes == 1 ? &place : nullptr};
      Tuple values;
      for (const Task& task : phase.tasks) {
        visit_.task = &task;
        Evaluator of_task = evaluator();
        for (int band = 0; band < task.cut.bands; ++band) {
          values.push_back(task.factors ? products_.at(task.value.id()).sum(place, band)
                                        : of_task.element(task.value, task.cut.index(place, band)));
          if (task.defines) visit_.computed[{task.value.id(), band}] = values.back();
        }
      }
      group_.on_first_lane([&] {
        auto value = values.begin();
        for (const Task& task : phase.tasks) {
          for (int band = 0; band < task.cut.bands; ++band, ++value) {
            if (task.tensor) homes_.store(*task.tensor, new_, place, band, *value);
            if (task.output) store_result(output_row(*task.output), task.cut, place, band, *value);
          }
        }
      });
    });
    team_.wait_for_block();
  }

  void run_totals(const Phase& phase) {
    for (const Task& task : phase.tasks) {
      totals_.at(task.value.id()).add_in_warps([&](const Place& place, int band) {
        visit_ = {&task, &place};
        Evaluator of_term = evaluator();
        return term_of_total(of_term, task.value.node(), task.cut.index(place, band));
      });
    }
    team_.wait_for_block();
    for (const Task& task : phase.tasks) totals_.at(task.value.id()).add_in_block(new_);
    for (const Task& task : phase.tasks) totals_.at(task.value.id()).add_in_team(new_);
    team_.wait_for_block();
    for (const Task& task : phase.tasks) scalars_[*task.tensor] = totals_.at(task.value.id()).result();
  }

  void run_products(const Phase& phase) {
    for (const Task& task : phase.tasks) {
      visit_ = {&task};
      products_.at(task.value.id()).stage(is_sent_to(task), [&](const Index& index) {
        return element_alone(task.factors->moving, index);
      });
    }
    team_.wait_for_block();
    for (const Task& task : phase.tasks) products_.at(task.value.id()).multiply();
    team_.wait_for_block();
  }

  Builder& b_;
  Choice& choice_;
  Step& step_;
  const ir::op::Loop& loop_;
  const std::vector<Memory>& results_;
  Visit visit_;
  Group group_;
  Team team_;
  StepSurroundings surroundings_;
  /// By their values' ids.
  std::map<std::uint64_t, HeldProduct> products_;
  std::map<std::uint64_t, Total> totals_;
  Homes homes_;

  /// By their tensors' numbers: the variables of states, and the values in the step.
  std::map<int, Id> scalar_states_, scalars_;
  Id stamps_before_ = 0;
  std::optional<Id> steps_loop_;
  Size counter_;
  Moment old_, new_;
};

}  // namespace

Lowered lower(Choice& choice, const std::vector<Memory>& results, Surroundings& surroundings, const ir::Target& target,
              SizeFacts& facts) {
  const cost::ResidentLayout& layout = choice.layout;
  for (const DType index_type : {i32, i64}) {
    Builder b(target, facts, layout.threads, index_type);
    Lowering lowering(b, choice, results, surroundings);
    const std::optional<Id> steps = lowering.run();
    if (!b.index_type_suffices()) continue;
    const Size teams = ir::min(ir::ceil_div(choice.step.rows, layout.rows), layout.teams);
    Lowered lowered{std::move(b).finish(), lowering.workspace(), teams * layout.members};
    kernel::merge_accesses(lowered.built, target, facts);
    if (steps) kernel::load_a_trip_ahead(lowered.built.kernel, *steps, cost::most_loads_ahead);
    return lowered;
  }
  ir::bug("no index type suffices");
}

}  // namespace abreast::codegen::resident
