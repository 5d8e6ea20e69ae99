#include "frontend/grad/variables.h"

#include <algorithm>
#include <ranges>

#include "frontend/grad/reverse.h"
#include "ir/op_fields.h"
#include "ir/op_traits.h"
#include "passes/support/graph.h"

namespace abreast::autodiff {
namespace {

/// Gives up once it has compared `budget` pairs.
bool is_alike(const Value& a, const Value& b, int& budget) {
  if (a == b) return true;
  if (--budget < 0 || ir::is_leaf(a.node()) || a.index() != b.index() || a.node().op != b.node().op) return false;
  return a.type() == b.type() &&
         std::ranges::equal(a.node().operands, b.node().operands,
                            [&](const Value& x, const Value& y) { return is_alike(x, y, budget); });
}

}  // namespace

Value used_whole(const Value& part, const std::unordered_set<Value>& used) {
  const Value* whole = &part;
  while (!used.contains(*whole)) {
    if (!ir::is_view(whole->node()) && whole->as<op::Gather>() == nullptr) return part;
    whole = &whole->operand(0);
  }
  return *whole;
}

Value same_part(const Value& part, const Value& whole, const Value& other) {
  Values chain;
  for (const Value* link = &part; *link != whole; link = &link->operand(0)) chain.push_back(*link);
  Value result = other;
  for (const Value& link : std::views::reverse(chain)) result = passes::with_first_operand(link, result);
  return result;
}

Value spread_to_whole(const Value& part, const Value& whole, const Value& tangent) {
  return part == whole ? tangent : reverse_mode({part}, {whole}, {tangent})[0];
}

bool has_twin(const Value& value, const std::unordered_set<Value>& used) {
  return std::ranges::any_of(used, [&](const Value& other) {
    int budget = 64;
    return is_alike(value, other, budget);
  });
}

}  // namespace abreast::autodiff
