#include "frontend/reports/explanation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <map>

#include "frontend/reports/source_line.h"

namespace abreast::frontend {
namespace {

using Launch = codegen::Compiled::Launch;
using Lines = std::vector<std::string>;

void add_once(Lines& lines, const std::string& line) {
  if (std::ranges::count(lines, line) == 0) lines.push_back(line);
}

/// The parts of a loop that was cut up share its name, so their verdicts are worded as those of parts.
void reconcile_verdicts(Lines& lines) {
  constexpr std::string_view sequential = "sequential: ";
  const auto any_begins = [&](std::string_view start) {
    return std::ranges::any_of(lines, [&](const std::string& line) { return line.starts_with(start); });
  };
  for (std::string& line : lines) {
    if (line.starts_with("runs step by step") && any_begins("runs as kernel")) line.insert(0, "a part of it ");
  }
  if (!any_begins(sequential) || !any_begins("parallel")) return;
  const std::string_view rest = any_begins("parallel:") ? "the rest runs in order: " : "within a row, ";
  for (std::string& line : lines) {
    if (line.starts_with("parallel:")) line.insert(0, "partly ");
    if (line.starts_with(sequential)) line.replace(0, sequential.size(), rest);
  }
}

std::string list_tensors(const Lines& tensors) {
  constexpr std::size_t most_listed = 6;
  const std::size_t listed = std::min(tensors.size(), most_listed);
  const std::string text = fmt::format("{}", fmt::join(std::span(tensors).first(listed), ", "));
  return listed == tensors.size() ? text : fmt::format("{} and {} more", text, tensors.size() - listed);
}

std::string explain_launch(const Launch& launch, double all_seconds) {
  const double percent = 100 * launch.seconds / all_seconds;
  std::string text = fmt::format("  - {}\n      {} of the time", launch.title,
                                 percent < 1 ? "under 1%" : fmt::format("about {:.0f}%", percent));
  Lines loops;
  for (const std::string& loop : launch.loops) add_once(loops, loop);
  if (!loops.empty()) text += fmt::format("; loop{} {}", loops.size() == 1 ? "" : "s", fmt::join(loops, ", "));
  for (const ir::NodePtr& node : launch.nodes) {
    if (const std::optional<std::string> line = source_line(ir::origin_of(node))) {
      text += "; at " + *line;
      break;
    }
  }
  if (!launch.reads.empty()) text += "\n      reads " + list_tensors(launch.reads);
  if (!launch.writes.empty()) text += "\n      writes " + list_tensors(launch.writes);
  return text + "\n";
}

}  // namespace

std::string explain_loops(std::span<const ir::Remark> remarks) {
  Lines loops;
  std::map<std::string, Lines> texts;
  for (const auto& [loop, text] : remarks) {
    if (!texts.contains(loop)) loops.push_back(loop);
    add_once(texts[loop], text);
  }
  std::string report;
  for (const std::string& loop : loops) {
    report += loop.empty() ? "Loops that the compiler made:\n" : fmt::format("Loop {}:\n", loop);
    reconcile_verdicts(texts[loop]);
    for (const std::string& text : texts[loop]) report += fmt::format("  - {}\n", text);
  }
  return report;
}

std::string explain_launches(std::span<const Launch> launches) {
  double seconds = std::numeric_limits<double>::min();
  for (const Launch& launch : launches) seconds += launch.seconds;
  std::string report = launches.empty() ? "" : "Kernels and library calls:\n";
  for (const Launch& launch : launches) report += explain_launch(launch, seconds);
  return report;
}

}  // namespace abreast::frontend
