#include "runtime/trace.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>

#include "abreast/error.h"
#include "runtime/cuda/places.h"
#include "runtime/environment.h"
#include "runtime/shared_library.h"

namespace abreast::runtime {
namespace {

struct Nvtx {
  int (*push)(const char*) = nullptr;
  int (*pop)() = nullptr;
};

std::optional<Nvtx> load_nvtx() {
  // Nsight Systems and Nsight Compute set this in the programs that they start.
  if (!environment_text("NVTX_INJECTION64_PATH")) return std::nullopt;
  try {
    std::vector<std::string> places = cuda::places_of({13, "libnvtx3interop.so.1", "nvtx"});
    std::ranges::copy(cuda::places_of({12, "libnvToolsExt.so.1", "nvtx"}), std::back_inserter(places));
    const SharedLibrary library("NVTX", places, "install the CUDA toolkit");
    Nvtx nvtx;
    library.bind(nvtx.push, "nvtxRangePushA");
    library.bind(nvtx.pop, "nvtxRangePop");
    return nvtx;
  } catch (const DeviceError&) {
    return std::nullopt;
  }
}

const Nvtx* nvtx() {
  static const std::optional<Nvtx> loaded = load_nvtx();
  return loaded ? &*loaded : nullptr;
}

}  // namespace

std::vector<Event>*& recorded_events() {
  thread_local std::vector<Event>* events = nullptr;
  return events;
}

bool nvtx_enabled() { return nvtx() != nullptr; }

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

Span::Span(Event::Kind kind, std::string_view name, std::int64_t bytes, std::string_view detail)
    : events_(recorded_events()) {
  if (nvtx_enabled()) nvtx()->push((std::string(name) + (detail.empty() ? "" : ": ")).append(detail).c_str());
  if (events_ == nullptr) return;
  position_ = events_->size();
  events_->push_back({kind, std::string(name), std::string(detail), now(), 0, bytes});
}

Span::~Span() {
  if (nvtx_enabled()) nvtx()->pop();
  if (events_ == nullptr) return;
  Event& event = (*events_)[position_];
  event.seconds = seconds_ >= 0 ? seconds_ : now() - event.start;
}

}  // namespace abreast::runtime
