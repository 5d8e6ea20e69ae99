#include "abreast/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "abreast/function.h"
#include "runtime/trace.h"

namespace abreast {
namespace {

using Event = Profiler::Event;

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool plain = c != '"' && c != '\\' && static_cast<unsigned char>(c) >= ' ';
    quoted += plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<int>(c));
  }
  return quoted + '"';
}

struct Row {
  Event total;
  std::int64_t count = 0;
};

/// In the order of first appearance.
std::vector<Row> rows_of(const std::vector<Event>& events) {
  std::vector<Row> rows;
  std::map<std::pair<std::string, std::string>, std::size_t> positions;
  for (const Event& event : events) {
    const auto [position, is_new] = positions.try_emplace({event.name, event.detail}, rows.size());
    if (is_new) rows.push_back({{event.kind, event.name, event.detail}});
    Row& row = rows[position->second];
    ++row.count;
    row.total.seconds += event.seconds;
    row.total.bytes += event.bytes;
  }
  return rows;
}

}  // namespace

Profiler::Profiler() : outer_(std::exchange(runtime::recorded_events(), &events_)) {}
Profiler::~Profiler() { runtime::recorded_events() = outer_; }

std::string Profiler::table() const {
  double seconds = 0;
  for (const Event& event : events_) seconds += event.seconds;
  constexpr std::string_view columns = "{:<18}{:>8}{:>12}{:>8}{:>14}{:>9}  {}";
  std::string text = fmt::format(columns, "what", "count", "ms", "share", "bytes", "GB/s", "schedule\n");
  for (const auto& [total, count] : rows_of(events_)) {
    const bool moves_data = total.bytes > 0 && total.seconds > 0;
    std::string line = fmt::format(
        columns, total.name, count, fmt::format("{:.3f}", total.seconds * 1e3),
        fmt::format("{:.1f}%", seconds > 0 ? 100 * total.seconds / seconds : 0),
        moves_data ? std::to_string(total.bytes) : "",
        moves_data ? fmt::format("{:.1f}", static_cast<double>(total.bytes) / total.seconds / 1e9) : "", total.detail);
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

std::string Profiler::chrome_trace() const {
  constexpr std::array categories = {"plan", "compile", "transfer", "transfer", "kernel"};
  std::vector<std::string> entries;
  entries.reserve(events_.size());
  for (const Event& event : events_) {
    entries.push_back(fmt::format(
        R"({{"name": {}, "cat": "{}", "ph": "X", "pid": 0, "tid": 0, "ts": {:.3f}, "dur": {:.3f}, )"
        R"("args": {{"bytes": {}, "schedule": {}}}}})",
        json_string(event.name), categories.at(static_cast<std::size_t>(event.kind)),
        (event.start - events_.front().start) * 1e6, event.seconds * 1e6, event.bytes, json_string(event.detail)));
  }
  return fmt::format("{{\"traceEvents\": [\n{}\n]}}\n", fmt::join(entries, ",\n"));
}

Timing time_calls(const Function& f, const std::vector<Tensor>& arguments, int repeats) {
  if (repeats < 1) throw Error(fmt::format("time_calls: it needs at least one repeat, not {}", repeats));
  const auto time_one = [&] {
    const double start = runtime::now();
    const std::vector<Tensor> results = f(arguments);
    if (!results.empty()) results.front().wait();
    return runtime::now() - start;
  };
  const double first = time_one();
  // A GPU loop becomes a graph at its second call.
  time_one();
  std::vector<double> seconds(static_cast<std::size_t>(repeats));
  std::ranges::generate(seconds, time_one);
  std::ranges::sort(seconds);
  return {first, seconds[seconds.size() / 2], seconds.front()};
}

}  // namespace abreast
