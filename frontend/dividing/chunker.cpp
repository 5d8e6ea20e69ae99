#include "frontend/dividing/chunker.h"

#include <algorithm>

#include "ir/build.h"
#include "ir/op_fields.h"
#include "ir/op_traits.h"

namespace abreast::frontend {
namespace {

using ir::Size;
using ir::Value;
using ir::Values;

Values at_step(const Values& values, const ir::op::Loop& loop, const Size& step) {
  return ir::substitute(values, {{loop.index, ir::from_size(step)}});
}

}  // namespace

HeavyNodes find_heavy(const Values& outputs, const Values& large_inputs) {
  HeavyNodes heavy;
  for (const Value& input : large_inputs) heavy.insert(&input.node());
  for (const ir::NodePtr& node : ir::reachable(outputs)) {
    ir::for_each_mention(*node, [&](const Value& value) {
      if (heavy.contains(&value.node())) heavy.insert(node.get());
    });
  }
  return heavy;
}

std::pair<Value, Value> input_like(const ir::Type& type, const std::string& name) {
  std::vector<std::optional<std::int64_t>> extents;
  for (const Size& extent : type.shape) extents.push_back(extent.constant());
  const Value input = ir::input(name, type.dtype, extents);
  return {input, ir::view(input, ir::identity_axes(input.rank()), type.shape)};
}

Blocks::Piece Chunker::Piece::among(const Values& inputs) const {
  return {static_cast<std::size_t>(std::ranges::find(inputs, whole) - inputs.begin()), axis,
          static_cast<std::int64_t>(start), static_cast<std::int64_t>(end)};
}

Chunker::Chunker(const HeavyNodes& heavy, Order order)
    : heavy_(heavy), order_(order), start_(new_number()), length_(new_number()) {}

Size Chunker::new_number() { return ir::max(ir::as_size(numbers_.emplace_back(ir::input("number", i64, {}))), 0); }

void Chunker::define(std::size_t number, const Value& meaning) {
  meanings_.emplace(numbers_[number], meanings_.empty() ? meaning : ir::substitute({&meaning, 1}, meanings_)[0]);
}

Values Chunker::probe() const {
  Values values;
  for (std::size_t number = 2; number < numbers_.size(); ++number) values.push_back(meanings_.at(numbers_[number]));
  return values;
}

Value Chunker::chunk(const Value& value, int axis) { return make({value, axis, start_, length_}); }

Value Chunker::make(const Part& root) {
  struct Task {
    Part part;
    std::optional<Recipe> recipe = std::nullopt;
  };
  std::vector<Task> tasks = {{root}};
  while (!tasks.empty()) {
    Task task = std::move(tasks.back());
    tasks.pop_back();
    const Part& part = task.part;
    if (done_.contains(part)) continue;
    if (task.recipe) {
      Values parts;
      for (const Part& need : task.recipe->needs) parts.push_back(done_.at(need));
      for (int index = 0; const Value& result : task.recipe->assemble(parts)) {
        const Value whole(part.value.node_ptr(), index++);
        if (result) done_.emplace(Part{whole, part.axis, part.start, part.length}, result);
      }
    } else if (const std::optional<Recipe> recipe = recipe_for(part)) {
      tasks.push_back({part, recipe});
      for (const Part& need : recipe->needs) tasks.push_back({need});
    } else {
      done_.emplace(part, ir::slice(part.value, part.axis, part.start, part.length));
    }
  }
  return done_.at(root);
}

std::optional<Chunker::Recipe> Chunker::recipe_for(const Part& part) {
  const ir::Node& node = part.value.node();
  if (!heavy_.contains(&node)) return std::nullopt;
  if (node.as<ir::op::Input>() != nullptr) return of_input(part);
  if (const auto* view = node.as<ir::op::View>()) return of_view(part, *view);
  if (const auto* loop = node.as<ir::op::Loop>()) {
    if (part.axis > 0) return std::nullopt;
    return loop->parallel ? of_map(part, *loop) : of_sequential_loop(part, *loop);
  }
  if (const auto* prefix = node.as<ir::op::Prefix>(); prefix != nullptr && part.axis == part.value.rank() - 1)
    return of_prefix(part, prefix->monoid);
  return of_batched_op(part);
}

Chunker::Recipe Chunker::of_input(const Part& part) {
  auto open = std::ranges::find_if(pieces_, [&](const OpenPiece& other) {
    return other.piece.whole == part.value && other.piece.axis == part.axis;
  });
  if (open == pieces_.end()) {
    ir::Type type = part.value.type();
    type.shape[part.axis] = ir::input("piece", u8, {std::nullopt}).shape()[0];
    const Value input(ir::make_node(ir::op::Input{}, {}, {type}, part.value.node().name));
    const Piece piece = {part.value, part.axis, input, numbers_.size(), numbers_.size() + 1};
    const Size start = new_number();
    new_number();
    open = pieces_.insert(pieces_.end(), {piece, start, part.start, part.start + part.length});
  }
  open->lowest = ir::min(open->lowest, part.start);
  open->highest = ir::max(open->highest, part.start + part.length);
  const Value window = ir::slice(open->piece.input, part.axis, part.start - open->start, part.length);
  return {{}, [window](const Values& /*parts*/) { return Values{window}; }};
}

std::optional<Chunker::Recipe> Chunker::of_view(const Part& part, const ir::op::View& view) {
  if (std::ranges::count(view.axes, part.axis, &ir::AxisMap::axis) != 1) return std::nullopt;
  const auto axis = static_cast<int>(std::ranges::find(view.axes, part.axis, &ir::AxisMap::axis) - view.axes.begin());
  const ir::AxisMap& map = view.axes[axis];
  const Size span = std::abs(map.step) * (part.length - 1);
  const Size lead = map.step < 0 ? span : 0;
  const Part need = {part.value.operand(0), axis, map.offset + map.step * part.start - lead, ir::max(span + 1, 0)};

  std::vector<ir::AxisMap> axes = view.axes;
  axes[axis].offset = lead;
  ir::Shape shape = part.value.shape();
  shape[part.axis] = part.length;
  return Recipe{{need}, [axes, shape](const Values& parts) { return Values{ir::view(parts[0], axes, shape)}; }};
}

std::optional<Chunker::Recipe> Chunker::of_batched_op(const Part& part) {
  const ir::Node& node = part.value.node();
  const std::optional<std::vector<int>> axes = ir::operand_axes(node, part.axis);
  if (!axes) return std::nullopt;
  std::vector<Part> needs;
  for (std::size_t k = 0; k < axes->size(); ++k) {
    if ((*axes)[k] != ir::whole_operand) needs.push_back({node.operands[k], (*axes)[k], part.start, part.length});
  }
  return Recipe{needs, [&node, part, axes = *axes](const Values& parts) {
                  Values operands = node.operands;
                  for (std::size_t k = 0, next = 0; k < axes.size(); ++k) {
                    if (axes[k] != ir::whole_operand) operands[k] = parts[next++];
                  }
                  std::vector<ir::Type> types = node.types;
                  for (ir::Type& type : types) type.shape[part.axis] = part.length;
                  return ir::results_of(ir::make_node(node.op, std::move(operands), std::move(types), node.name));
                }};
}

Chunker::Part Chunker::part_for(const Window& window, const ir::op::Loop& loop, const Size& first, const Size& count) {
  // A window that keeps pace with the index, as a sequence's does, needs no search.
  const Size index(ir::symbol_of(loop.index));
  const Size lead = ir::as_size(window.first) - index, width = ir::as_size(window.end) - index - lead;
  if (lead.constant().value_or(-1) >= 0 && width.constant()) {
    const Size length = ir::max(count + width - 1, 0), room = window.source.shape()[window.axis] - lead;
    // A step that would read past the end is in a branch that is not taken.
    const bool fits = (room - loop.trips - width + 1).is_nonnegative();
    return {window.source, window.axis, first + lead, fits ? length : ir::min(length, ir::max(room - first, 0))};
  }

  const Values ends =
      ir::map(count, [&](const Size& i) { return at_step({window.first, window.end}, loop, first + i); });
  const auto extreme = [&](ir::Monoid monoid, const Value& values) {
    const Value found = ir::apply(ir::Core::Max, {ir::reduce(monoid, {values}, 1)[0], ir::from_size(0)});
    return ir::apply(ir::Core::Min, {found, ir::from_size(window.source.shape()[window.axis])});
  };
  const Value lowest = extreme(ir::Monoid::Min, ends[0]);
  const std::size_t number = numbers_.size();
  Part part = {window.source, window.axis, new_number(), new_number()};
  define(number, lowest);
  define(number + 1, extreme(ir::Monoid::Max, ends[1]) - lowest);
  return part;
}

Chunker::Reading Chunker::reading_of(const ir::op::Loop& loop, const Size& first, const Size& count) {
  const std::vector<Window> windows = find_windows(loop, [&](const Value& v) { return heavy_.contains(&v.node()); });
  std::vector<Part> needs;
  needs.reserve(windows.size());
  for (const Window& window : windows) needs.push_back(part_for(window, loop, first, count));
  return {needs, [&loop, windows, needs](const Values& parts) {
            const auto from_parts = [&](const ir::NodePtr& node, const ir::Node& original) -> std::optional<Values> {
              for (std::size_t k = 0; k < windows.size(); ++k) {
                if (std::ranges::count(windows[k].readers, &original) == 0) continue;
                return Values{read_from_part(*node, windows[k], parts[k], needs[k].start)};
              }
              return std::nullopt;
            };
            return ir::rewrite(step_results(loop), from_parts);
          }};
}

Chunker::Recipe Chunker::of_map(const Part& part, const ir::op::Loop& loop) {
  const Reading reading = reading_of(loop, part.start, part.length);
  return {reading.needs, [&loop, part, reading](const Values& parts) {
            const Values step = reading.step(parts);
            return ir::map(
                part.length, [&](const Size& i) { return at_step(step, loop, part.start + i); },
                part.value.node().name);
          }};
}

std::vector<Chunker::Piece> Chunker::finish() {
  std::vector<Piece> pieces;
  for (const OpenPiece& open : pieces_) {
    define(open.piece.start, ir::from_size(open.lowest));
    define(open.piece.end, ir::from_size(open.highest));
    pieces.push_back(open.piece);
  }
  return pieces;
}

}  // namespace abreast::frontend
