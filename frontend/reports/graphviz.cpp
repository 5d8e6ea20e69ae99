#include "frontend/reports/graphviz.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "ir/op_fields.h"
#include "ir/text.h"

namespace abreast::frontend {
namespace {

/// For inside a quoted label, where a backslash and an ampersand begin escapes too.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const bool is_control = static_cast<unsigned char>(c) < ' ';
    safe += c == '"' ? "&quot;" : c == '&' ? "&amp;" : c == '\\' ? "\\\\" : std::string(1, is_control ? ' ' : c);
  }
  return safe;
}

std::string label_of(const ir::Node& node) {
  std::string label(ir::op_name(node));
  if (!node.name.empty()) label += " " + escaped(node.name);
  for (const ir::Type& type : node.types) label += "\\n" + escaped(ir::describe(type));
  return label;
}

/// Extents show in the types, so they get no box.
ir::Values drawn_inputs(const ir::Node& node) {
  ir::Values inputs = ir::strict_inputs(node);
  std::erase_if(inputs, [](const ir::Value& input) { return input.as<ir::op::Extent>() != nullptr; });
  return inputs;
}

/// Each stored node is in its own group, and any other in that of its last user.
std::unordered_map<const ir::Node*, std::size_t> assign(const std::vector<ir::NodePtr>& nodes,
                                                        std::span<const codegen::Compiled::Group> groups) {
  std::unordered_map<const ir::Node*, std::size_t> group_of;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    for (const ir::NodePtr& node : groups[group].nodes) group_of.emplace(node.get(), group);
  }
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!group_of.contains(node->get())) continue;
    const std::size_t group = group_of.at(node->get());
    ir::for_each_mention(**node, [&](const ir::Value& used) {
      if (used.as<ir::op::Input>() == nullptr) group_of.emplace(&used.node(), group);
    });
  }
  return group_of;
}

}  // namespace

std::string draw(const ir::Values& outputs, std::span<const codegen::Compiled::Group> groups) {
  std::vector<ir::NodePtr> nodes = ir::reachable(outputs);
  std::erase_if(nodes, [&](const ir::NodePtr& node) {
    return node->as<ir::op::Extent>() != nullptr && std::ranges::count(outputs, ir::Value(node)) == 0;
  });
  const auto group_of = assign(nodes, groups);
  // Numbers by position keep the text the same from run to run.
  std::unordered_map<const ir::Node*, std::size_t> number;
  for (const ir::NodePtr& node : nodes) number.emplace(node.get(), number.size());

  std::vector<std::string> boxes(groups.size() + 1);
  std::string edges;
  const auto edge = [&](const ir::Value& from, const std::string& to, std::string_view style) {
    const auto found = number.find(&from.node());
    if (found != number.end()) edges += fmt::format("  n{} -> {}{};\n", found->second, to, style);
  };
  for (const ir::NodePtr& node : nodes) {
    const std::string name = fmt::format("n{}", number.at(node.get()));
    const auto group = group_of.find(node.get());
    boxes[group != group_of.end() ? group->second : groups.size()] +=
        fmt::format("  {} [label=\"{}\"];\n", name, label_of(*node));
    for (const ir::Value& input : drawn_inputs(*node)) edge(input, name, "");
    for (const ir::Values& region : ir::region_results(*node)) {
      for (const ir::Value& result : region) edge(result, name, " [style=dashed]");
    }
  }
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    boxes.back() += fmt::format("  out{0} [label=\"output {0}\", shape=ellipse];\n", k);
    edge(outputs[k], fmt::format("out{}", k), "");
  }

  std::string text = "digraph abreast {\n  node [shape=box];\n" + boxes.back();
  for (std::size_t k = 0; k < groups.size(); ++k) {
    const std::vector<int>& kernels = groups[k].kernels;
    const std::string title = kernels.empty() ? "library call" : fmt::format("kernel {}", fmt::join(kernels, ", "));
    text += fmt::format("  subgraph cluster_{} {{\n  label=\"{}\";\n{}  }}\n", k, title, boxes[k]);
  }
  return text + edges + "}\n";
}

}  // namespace abreast::frontend
