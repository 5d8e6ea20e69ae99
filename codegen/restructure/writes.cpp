#include "codegen/restructure/writes.h"

#include <numeric>

#include "ir/build.h"

namespace abreast::codegen {

namespace op = ir::op;
using ir::Value;
using ir::Values;

bool is_write(const Value& value) { return value.as<op::Update>() != nullptr || value.as<op::Scatter>() != nullptr; }

Values places_written(const Value& write) {
  const ir::Shape& shape = write.operand(1).shape();
  const std::span<const Value> listed = std::span(write.node().operands).subspan(2);
  std::vector<int> leading(listed.empty() ? 0 : listed[0].rank());
  std::iota(leading.begin(), leading.end(), 0);
  Values places;
  for (const Value& index : listed) places.push_back(ir::broadcast(index, shape, leading));
  for (auto axis = static_cast<int>(leading.size()); axis < std::ssize(shape); ++axis)
    places.push_back(ir::positions(shape, axis));
  const auto* update = write.as<op::Update>();
  return update != nullptr ? apply_to_positions(update->axes, places, shape) : places;
}

op::Scatter scatter_for(const Value& write) {
  const auto* update = write.as<op::Update>();
  return update != nullptr ? op::Scatter{.combine = update->combine, .unique = true} : *write.as<op::Scatter>();
}

Values apply_to_positions(const std::vector<ir::AxisMap>& view, const Values& positions, const ir::Shape& shape) {
  Values applied;
  for (const ir::AxisMap& map : view) {
    const Value offset = ir::broadcast(ir::from_size(map.offset), shape);
    applied.push_back(map.axis == ir::AxisMap::fixed ? offset : offset + positions[map.axis] * ir::from_size(map.step));
  }
  return applied;
}

Values arguments_of(const Value& write) {
  Values arguments(write.node().operands.begin() + 1, write.node().operands.end());
  if (const auto* update = write.as<op::Update>()) {
    for (const ir::AxisMap& map : update->axes) arguments.push_back(ir::from_size(map.offset));
  }
  return arguments;
}

Value write_in_batch(const ir::Node& write, const Value& batch, std::span<const Value> arguments) {
  const Value& patch = arguments[0];
  Values places(arguments.begin() + 1, arguments.end());
  const auto* update = write.as<op::Update>();
  if (update == nullptr) {
    places.insert(places.begin(), ir::positions(places[0].shape(), 0));
    return ir::scatter(batch, patch, places, *write.as<op::Scatter>());
  }
  places = ir::stacked_places(update->axes, places, patch.shape());
  places.insert(places.begin(), ir::positions(patch.shape(), 0));
  return ir::scatter(batch, patch, places, {.combine = update->combine, .unique = true});
}

}  // namespace abreast::codegen
