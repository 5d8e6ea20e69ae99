// Status records in pinned host memory that the GPU can write, so that a call which succeeds costs no copy.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <queue>
#include <vector>

#include "runtime/cuda/context.h"
#include "runtime/status.h"

namespace abreast::runtime::cuda {

class StatusBoard {
 public:
  explicit StatusBoard(Context& context) : context_(&context) {}

  Context& context() const { return *context_; }
  /// Zeroed. Needs a Scope.
  Status* take();
  /// It is reused once the work with that ticket has finished.
  void give_back(Status* record, std::uint64_t ticket);
  /// To hold across a fork.
  std::mutex& mutex() { return mutex_; }

 private:
  template <class T>
  using LeastFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

  void reclaim();

  Context* context_;
  std::mutex mutex_;
  LeastFirst<Status*> free_;
  LeastFirst<std::pair<std::uint64_t, Status*>> in_flight_;
};

class GpuOutcome final : public Outcome {
 public:
  GpuOutcome(StatusBoard& board, std::shared_ptr<const std::vector<ir::Failure>> failures)
      : board_(&board), record_(board.take()), failures_(std::move(failures)) {}
  GpuOutcome(const GpuOutcome&) = delete;
  GpuOutcome& operator=(const GpuOutcome&) = delete;
  ~GpuOutcome() override { board_->give_back(record_, ticket_); }

  Status* record() const { return record_; }
  /// All of the call's work has been issued.
  void seal() { ticket_ = board_->context().take_ticket(); }

  bool succeeded() const override { return finished() && !record_->failed(); }
  bool failed() const override { return finished() && record_->failed(); }
  bool has_reported() const override { return record_->failed(); }
  void check() const override { record_->check(*failures_); }

 private:
  bool finished() const { return board_->context().has_finished(ticket_); }

  StatusBoard* board_;
  Status* record_;
  std::shared_ptr<const std::vector<ir::Failure>> failures_;
  std::uint64_t ticket_ = std::numeric_limits<std::uint64_t>::max();
};

/// Drops all that cannot change what a read throws, waiting for the GPU if too many are left. Needs a Scope.
void prune(Outcomes& outcomes, Context& context);

}  // namespace abreast::runtime::cuda
