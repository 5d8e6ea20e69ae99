// Where the tensors of a resident loop lie.
//
// A block keeps its own places in shared memory while there is room. What other blocks read lies in the team's memory
// too, or is sent to them. Such a tensor has several copies that the steps take in turn, so that a block which is
// ahead overwrites nothing that another still needs.
#pragma once

#include "codegen/resident/choice.h"
#include "codegen/resident/team.h"

namespace abreast::codegen::resident {

/// Which value of a tensor is meant: that after so many steps, and the stamp that it is sent with.
struct Moment {
  Size steps;
  Id stamp = 0;
};

class Homes {
 public:
  /// Takes what is left of shared memory.
  Homes(Team& team, const Choice& choice);

  /// Whether products receive the tensor without a meeting.
  bool is_sent(const Tensor& tensor) const;
  void store(int tensor, const Moment& moment, const Place& place, int band, Id value);
  Id load_own(int tensor, const Moment& moment, const Place& place, int band);
  Id load(int tensor, const Moment& moment, const Index& index);
  Id receive(int tensor, const Moment& moment, const Index& index);

 private:
  /// Its axes are the copies, the rows and the columns.
  struct Home {
    Memory memory;
    int copies = 1;

    Memory at(const Moment& moment, const Size& row, const Size& column) const {
      return memory.at(Index{ir::mod(moment.steps, copies), row, column});
    }
  };
  struct OfTensor {
    std::optional<Home> in_block, in_team, mail;
  };

  Size local_row(const Cut& cut, const Index& index) const;

  Team& team_;
  Builder& b_;
  const std::vector<Tensor>& tensors_;
  std::vector<OfTensor> homes_;
};

}  // namespace abreast::codegen::resident
