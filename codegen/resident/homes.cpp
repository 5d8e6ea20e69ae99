#include "codegen/resident/homes.h"

#include <algorithm>
#include <numeric>

namespace abreast::codegen::resident {

Homes::Homes(Team& team, const Choice& choice)
    : team_(team), b_(team.builder()), tensors_(choice.step.tensors), homes_(tensors_.size()) {
  const auto is_published = [&](const Tensor& tensor) {
    return !team.is_one_block() && (tensor.is_read_across || (tensor.is_multiplied && !is_sent(tensor)));
  };
  // Shared memory goes first to the tensors that it keeps out of the team's memory altogether.
  std::vector<std::size_t> order(tensors_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](std::size_t k) { return !is_published(tensors_[k]); });

  for (const std::size_t k : order) {
    const Tensor& tensor = tensors_[k];
    if (tensor.is_scalar()) continue;
    const DType dtype = tensor.value.dtype();
    const std::int64_t rows = team.rows_of(tensor.cut);
    const Size columns = tensor.cut.period * tensor.cut.bands;
    const int own_copies = tensor.is_read_late || tensor.is_read_meanwhile ? 2 : 1;
    // Blocks are less than a step apart. A state that is read late in a step is needed for nearly two.
    const int common_copies = tensor.is_read_late ? 4 : 2;

    const bool is_needed_in_block = tensor.is_state || tensor.is_read_by_owner ||
                                    (team.is_one_block() && (tensor.is_read_across || tensor.is_multiplied));
    const std::int64_t share = team.share(choice.periods[k]).offset() * tensor.cut.bands;
    const std::int64_t room = b_.target().shared_bytes - team.workspace().shared_bytes;
    OfTensor& home = homes_[k];
    if (is_needed_in_block && own_copies * rows * share * ir::byte_width(dtype) <= room)
      home.in_block = {team.reserve_shared(dtype, {own_copies, rows, share}), own_copies};
    if (is_published(tensor) || (is_needed_in_block && !home.in_block)) {
      const int copies = is_published(tensor) ? common_copies : own_copies;
      home.in_team = {team.reserve(dtype, {copies, rows, columns}), copies};
    }
    if (is_sent(tensor)) home.mail = {team.reserve_mail(dtype, {common_copies, rows, columns}), common_copies};
  }
}

// A member that sent nothing would be awaited by none, and could fall behind.
bool Homes::is_sent(const Tensor& tensor) const {
  const std::optional<std::int64_t> period = tensor.cut.period.constant();
  return tensor.is_multiplied && !team_.is_one_block() && period &&
         (team_.layout().members - 1) * team_.share(*period).offset() < *period;
}

void Homes::store(int tensor, const Moment& moment, const Place& place, int band, Id value) {
  const auto& [in_block, in_team, mail] = homes_[tensor];
  const Size& period = tensors_[tensor].cut.period;
  const Size column = period * band + place.column;
  if (mail) team_.send(mail->at(moment, place.local_row, column), value, moment.stamp);
  if (in_team) b_.store(in_team->at(moment, place.local_row, column), value);
  if (in_block) b_.store(in_block->at(moment, place.local_row, team_.share(period) * band + place.local_column), value);
}

Id Homes::load_own(int tensor, const Moment& moment, const Place& place, int band) {
  const auto& [in_block, in_team, mail] = homes_[tensor];
  const Size& period = tensors_[tensor].cut.period;
  if (in_block) return b_.load(in_block->at(moment, place.local_row, team_.share(period) * band + place.local_column));
  if (!in_team) ir::bug("a resident tensor is read that is not kept");
  return b_.load(in_team->at(moment, place.local_row, period * band + place.column));
}

Size Homes::local_row(const Cut& cut, const Index& index) const {
  return cut.has_rows() ? cut.row_of(index) - team_.first_row() : 0;
}

Id Homes::load(int tensor, const Moment& moment, const Index& index) {
  const Tensor& read = tensors_[tensor];
  const OfTensor& homes = homes_[tensor];
  const std::optional<Home>& home = team_.is_one_block() && homes.in_block ? homes.in_block : homes.in_team;
  if (!home || !(read.is_read_across || read.is_multiplied)) ir::bug("a resident tensor is read that is not shared");
  return b_.load(home->at(moment, local_row(read.cut, index), read.cut.column_of(index)));
}

Id Homes::receive(int tensor, const Moment& moment, const Index& index) {
  const Cut& cut = tensors_[tensor].cut;
  const std::optional<Home>& mail = homes_[tensor].mail;
  if (!mail) ir::bug("a resident tensor is awaited that is not sent");
  return team_.receive(mail->at(moment, local_row(cut, index), cut.column_of(index)), moment.stamp);
}

}  // namespace abreast::codegen::resident
