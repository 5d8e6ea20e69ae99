// A reduction to one scalar over a team's places. Threads, warps and members combine in a fixed order, and every block
// does the last part for itself, so all get the same bits and end their loops together.
#pragma once

#include "codegen/resident/homes.h"

namespace abreast::codegen::resident {

class Total {
 public:
  Total(Team& team, const Task& task);

  // In this order. The block must wait after the first, and before the last.
  void add_in_warps(const std::function<Tuple(const Place&, int band)>& term);
  void add_in_block(const Moment& moment);
  void add_in_team(const Moment& moment);
  Id result();

 private:
  /// The combination, on all lanes of a warp, of so many tuples.
  Tuple combine(int count, const std::function<Tuple(const Size&)>& tuple, bool is_sent);
  void store(const Size& place, const Tuple& tuple);
  void on_first_warp(const Builder::Action& action);

  Team& team_;
  Builder& b_;
  const Task& task_;
  Combiner combiner_;
  int warps_;
  /// For each entry of the tuple: in shared memory each warp's and then the result, and each member's in two copies.
  std::vector<Memory> posts_, mail_;
};

}  // namespace abreast::codegen::resident
