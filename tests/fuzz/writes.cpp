// States that a step writes to several times, under conditions and in inner loops, between reads of every version.
#include "tests/fuzz/generator.h"

namespace abreast::fuzz {

Expr Generator::write_to(const Expr& buffer, const Shape& shape, std::vector<Expr>& versions, int depth) {
  const DType type = buffer.dtype();
  const Expr rows = shape[0].size;
  const auto any_row = [&] { return versions[dice_.below(static_cast<int>(versions.size()))][positions({}, rows)]; };
  const auto any_entry = [&] { return cast(sum(any_row()), type); };
  const auto is_odd = [&] { return dice_.percent(50) ? condition({}) : any_entry() % 2 == 1; };
  const auto place = [&] { return dice_.percent(70) ? positions({}, rows) : any_entry() % rows; };
  // What a branch or an inner loop makes stays in it, except now and then.
  const auto apart = [&](const Expr& start, bool shares) {
    std::vector<Expr> own = shares ? versions : std::vector<Expr>();
    own.push_back(start);
    return write_to(start, shape, own, depth + 1);
  };
  const auto write = dice_.percent(60) ? set_subtensor : inc_subtensor;

  Expr result = buffer;
  for (int count = dice_.between(1, 3 - depth); count > 0; --count) {
    const int kind = dice_.below(depth < 2 ? 14 : 9);
    const Expr i = place();
    if (kind == 0) {
      const Expr flat = reshape(result, {1, -1});
      const Expr once = write(subtensor(flat, {0, Slice(i, i + 2)}), any_entry() + 1);
      result =
          reshape(write(subtensor(once, {0, Slice(i, i + 1)}), sum(once[0][Slice(i + 1, i + 3)])), sizes_of(shape));
    } else if (kind == 1) {
      const Expr flipped = flip(result, 0);
      result = flip(write(flipped[i], flipped[place()] + 1), 0);
    } else if (kind == 2) {
      const Expr row = any_row();
      result = write(check(result, any_entry() % 2 < 2, "a remainder is small")[i], row + 1);
    } else if (kind <= 4) {
      const Expr row = any_row();
      result = write(result[i], row + operand(without(shape, 0), type));
    } else if (kind == 5) {
      result = write(result[Slice(i, i + 3)], any_entry() + 1);
    } else if (kind == 6) {
      const Expr listed = (i + arange(dice_.among({2, 3, 7})) * dice_.below(3)) % rows;
      result = write(result[listed], versions[0][listed - 1] + 1);
    } else if (kind == 7 && shape.size() == 2 && shape[1].least > 0) {
      const Expr column = positions({fixed(2)}, shape[1].size);
      result = write(subtensor(result, {Slice(i, i + 2), column}), any_entry() + 3);
    } else if (kind <= 8) {
      const Expr j = place();
      result = set_subtensor(set_subtensor(result[i], result[j])[j], result[i]);
    } else if (kind <= 11) {
      const Expr if_true = apart(result, dice_.percent(30));
      if (dice_.percent(25)) versions.push_back(if_true);
      const Expr test = is_odd();
      const int other = dice_.below(6);
      const Expr if_false = other == 0 ? flip(result, 0) : other <= 2 ? apart(result, false) : result;
      result = kind == 11 ? where(test, if_true, if_false) : cond(test, if_true, if_false);
    } else {
      const bool shares = dice_.percent(20);
      const Expr steps = dice_.percent(50) ? Expr(2) : any_entry() % 3;
      result = foldl([&](Expr inner) { return apart(inner, shares); }, {.outputs_info = {result}, .n_steps = steps});
    }
    if (dice_.percent(50)) versions.erase(versions.begin());
    versions.push_back(result);
  }
  return result;
}

}  // namespace abreast::fuzz
