#include "codegen/resident/total.h"

#include "codegen/lower/fold.h"

namespace abreast::codegen::resident {

Total::Total(Team& team, const Task& task)
    : team_(team),
      b_(team.builder()),
      task_(task),
      combiner_(Combiner::of(task.value.node())),
      warps_(team.layout().threads / cost::warp) {
  combiner_.positions_rise = false;
  for (const DType dtype : combiner_.types) {
    posts_.push_back(team.reserve_shared(dtype, {warps_ + 1}));
    if (!team.is_one_block()) mail_.push_back(team.reserve_mail(dtype, {2, team.layout().members}));
  }
}

void Total::store(const Size& place, const Tuple& tuple) {
  team_.group().on_first_lane([&] {
    for (std::size_t k = 0; k < tuple.size(); ++k) b_.store(posts_[k].at({&place, 1}), tuple[k]);
  });
}

void Total::on_first_warp(const Builder::Action& action) { b_.when(b_.is_equal(team_.group().place(), 0), action); }

void Total::add_in_warps(const std::function<Tuple(const Place&, int)>& term) {
  const Cut& cut = task_.cut;
  const Size width = team_.share(cut.period);
  const auto terms = [&](const Size& round) {
    const Tuple sum = new_variables(b_, combiner_.identity(b_));
    team_.at_place(cut, round * b_.threads() + team_.thread(), team_.member() * width, width, [&](const Place& place) {
      Tuple bands = term(place, 0);
      for (int band = 1; band < cut.bands; ++band) bands = combiner_(b_, bands, term(place, band));
      assign(b_, sum, bands);
    });
    return std::vector<Tuple>{read(b_, sum)};
  };
  Group& group = team_.group();
  const Size rounds = ir::ceil_div(width * team_.rows_of(cut), b_.threads());
  b_.needs_range(ir::product(cut.shape));
  Tuple own;
  group.apart([&] {
    own = b_.facts().at_most(rounds, 1) ? terms(0)[0] : fold(group, {rounds, {combiner_}, terms, task_.work})[0];
  });
  store(group.place(), combine_lanes(group, combiner_, own));
}

Tuple Total::combine(int count, const std::function<Tuple(const Size&)>& tuple, bool is_sent) {
  const Size lane = team_.group().lane();
  std::vector<Tuple> parts;
  for (int first = 0; first < count; first += cost::warp) parts.push_back(new_variables(b_, combiner_.identity(b_)));
  const auto load = [&] {
    for (int k = 0; k < std::ssize(parts); ++k) {
      const Size place = lane + k * cost::warp;
      b_.when(b_.is_less(place, count), [&] { assign(b_, parts[k], tuple(place)); });
    }
  };
  is_sent ? team_.await(load) : load();
  Tuple own = read(b_, parts[0]);
  for (const Tuple& part : std::span(parts).subspan(1)) own = combiner_(b_, own, read(b_, part));
  return combine_lanes(team_.group(), combiner_, own);
}

void Total::add_in_block(const Moment& moment) {
  const auto of_warp = [&](const Size& warp) {
    Tuple tuple;
    for (const Memory& post : posts_) tuple.push_back(b_.load(post.at({&warp, 1})));
    return tuple;
  };
  on_first_warp([&] {
    const Tuple tuple = combine(warps_, of_warp, false);
    if (team_.is_one_block()) return store(warps_, tuple);
    team_.group().on_first_lane([&] {
      for (std::size_t k = 0; k < tuple.size(); ++k)
        team_.send(mail_[k].at(Index{ir::mod(moment.steps, 2), team_.member()}), tuple[k], moment.stamp);
    });
  });
}

void Total::add_in_team(const Moment& moment) {
  if (team_.is_one_block()) return;
  const auto of_member = [&](const Size& member) {
    Tuple tuple;
    for (const Memory& mail : mail_)
      tuple.push_back(team_.receive(mail.at(Index{ir::mod(moment.steps, 2), member}), moment.stamp));
    return tuple;
  };
  on_first_warp([&] { store(warps_, combine(team_.layout().members, of_member, true)); });
}

Id Total::result() { return b_.load(posts_[task_.value.index()].at(Index{warps_})); }

}  // namespace abreast::codegen::resident
