// Stats, Timing and the Profiler.
#include <algorithm>
#include <array>
#include <memory>

#include "arguments.h"

namespace abreast::python {
namespace {

/// Lists the properties, in the order in which they were bound.
std::string describe_record(nb::handle self) {
  std::string fields;
  for (const nb::handle key : self.type().attr("__dict__")) {
    const auto name = nb::cast<std::string>(key);
    if (!name.starts_with('_')) fields += (fields.empty() ? "" : ", ") + name + "=" + shown(self.attr(key));
  }
  return nb::cast<std::string>(self.type().attr("__name__")) + "(" + fields + ")";
}

/// A Profiler records while it lives, which in Python is the length of a `with` block. Its reports outlast it.
class Recording {
 public:
  void start() {
    if (!live_.expired()) throw Error("Profiler: it is recording already");
    live_ = open().emplace_back(std::make_shared<Profiler>());
  }

  void stop() {
    if (open().empty() || open().back() != live_.lock()) {
      throw Error("Profiler: it must end on the thread that began it, and after those begun inside it");
    }
    reports_ = reports();
    open().pop_back();
  }

  struct Reports {
    std::vector<Profiler::Event> events;
    std::string table, chrome_trace;
  };

  Reports reports() const {
    if (live_.expired()) return reports_;
    const std::shared_ptr<Profiler> profiler = live_.lock();
    if (std::ranges::count(open(), profiler) == 0) throw Error("Profiler: it is still recording another thread");
    return {profiler->events(), profiler->table(), profiler->chrome_trace()};
  }

 private:
  /// This thread's, innermost last. They are not ours to own, since any thread may drop a Python object.
  static std::vector<std::shared_ptr<Profiler>>& open() {
    thread_local std::vector<std::shared_ptr<Profiler>> profilers;
    return profilers;
  }

  std::weak_ptr<Profiler> live_;
  Reports reports_;
};

void bind_profiler(nb::module_& m) {
  using Event = Profiler::Event;
  static constexpr std::array kinds = {"plan", "compile", "to_device", "to_host", "kernel"};
  nb::class_<Recording> profiler(
      m, "Profiler", "Records what Abreast does on this thread in a `with` block, waiting for each kernel.");
  nb::class_<Event>(profiler, "Event", "One span of work.")
      .def_prop_ro(
          "kind", [](const Event& event) { return kinds[static_cast<std::size_t>(event.kind)]; },
          "'plan', 'compile', 'to_device', 'to_host' or 'kernel'.")
      .def_ro("name", &Event::name, "What the table calls it.")
      .def_ro("detail", &Event::detail, "A kernel's schedule.")
      .def_ro("start", &Event::start, "In seconds, on the clock of time.monotonic.")
      .def_ro("seconds", &Event::seconds, "How long it took.")
      .def_ro("bytes", &Event::bytes, "What was copied, or what a kernel must read and write.")
      .def("__repr__", describe_record);
  profiler.def(nb::init<>())
      .def(
          "__enter__",
          [](Recording& recording) {
            recording.start();
            return &recording;
          },
          nb::rv_policy::reference)
      .def(
          "__exit__", [](Recording& recording, const nb::args&) { recording.stop(); },
          nb::sig("def __exit__(self, *error: object) -> None"))
      .def(
          "events", [](const Recording& r) { return r.reports().events; }, "All that was recorded.")
      .def(
          "table", [](const Recording& r) { return r.reports().table; },
          "A row for planning, compiling, each direction of transfer and each kernel.")
      .def(
          "chrome_trace", [](const Recording& r) { return r.reports().chrome_trace; },
          "JSON for chrome://tracing or Perfetto.");
}

}  // namespace

void bind_measures(nb::module_& m) {
  nb::class_<Stats>(m, "Stats", "Totals since a function was made.")
      .def_ro("calls", &Stats::calls, "Calls whose arguments were accepted.")
      .def_ro("launches", &Stats::launches, "Kernels run and library routines called.")
      .def_ro("replays", &Stats::replays, "Runs of a GPU loop's launches that were issued at once, as a CUDA graph.")
      .def_ro("compilations", &Stats::compilations, "Kernels compiled.")
      .def_ro("cache_hits", &Stats::cache_hits, "Kernels found in the disk cache.")
      .def_ro("plans", &Stats::plans, "One for each device and class of sizes.")
      .def_ro("temporary_bytes", &Stats::temporary_bytes,
              "The most that a call has held, apart from arguments and results.")
      .def_ro("transfers_to_device", &Stats::transfers_to_device, "Copies to a GPU during calls.")
      .def_ro("bytes_to_device", &Stats::bytes_to_device, "Their size.")
      .def_ro("transfers_to_host", &Stats::transfers_to_host, "Copies from a GPU during calls.")
      .def_ro("bytes_to_host", &Stats::bytes_to_host, "Their size.")
      .def_ro("repeated_chunks", &Stats::repeated_chunks, "Chunks of long recurrences that were run again.")
      .def("__repr__", describe_record);
  nb::class_<Timing>(m, "Timing", "Seconds for one call, with the wait for its results.")
      .def_ro("first", &Timing::first, "The first call, with any compilation.")
      .def_ro("median", &Timing::median, "Of the calls after warming up.")
      .def_ro("least", &Timing::least, "Of the calls after warming up.")
      .def("__repr__", describe_record);
  bind_profiler(m);
}

}  // namespace abreast::python
