#include "runtime/cuda/context.h"

#include <chrono>
#include <thread>

#include "ir/interruption.h"

namespace abreast::runtime::cuda {

Context::Scope::Scope(const Context& context) : api_(driver()) {
  ContextHandle current = nullptr;
  check(api_.current_context(&current), "finding the current context");
  if (current == context.handle_) return;
  check(api_.set_context(context.handle_), "entering the GPU's context");
  displaced_ = current;
}

Context::Scope::~Scope() {
  if (displaced_) api_.set_context(*displaced_);
}

Context::Context(int index) { check(driver().retain_primary_context(&handle_, device_of(index)), "opening the GPU"); }

Stream Context::make_side_stream() {
  Stream stream = nullptr;
  check(driver().create_stream(&stream, non_blocking_stream), "making a stream");
  return stream;
}

void Context::synchronise() {
  const std::uint64_t issued = issued_;
  check(driver().synchronise_stream(main_stream), "waiting for the GPU");
  std::uint64_t seen = finished_;
  while (seen < issued && !finished_.compare_exchange_weak(seen, issued)) {
  }
}

void Context::await_unless_interrupted() {
  using namespace std::chrono_literals;
  if (!ir::is_interruptible()) return;
  // It spins, as the driver would, until a nap is a small part of the wait.
  const auto spins_until = std::chrono::steady_clock::now() + 20ms;
  while (driver().query_stream(main_stream) == not_ready) {
    ir::heed_interruption();
    if (std::chrono::steady_clock::now() > spins_until) std::this_thread::sleep_for(100us);
  }
}

Marker::Marker(unsigned flags) : api_(driver()) { check(api_.create_event(&event_, flags), "making an event"); }
Marker::~Marker() { api_.destroy_event(event_); }
void Marker::record(Stream stream) const { check(api_.record_event(event_, stream), "recording an event"); }
void Marker::wait() const { check(api_.synchronise_event(event_), "waiting for the GPU"); }
void Marker::hold_back(Stream stream) const { check(api_.stream_wait(stream, event_, 0), "ordering two streams"); }

double Marker::seconds_since(const Marker& start) const {
  wait();
  float milliseconds = 0;
  check(api_.elapsed_milliseconds(&milliseconds, start.event_, event_), "timing the GPU");
  return milliseconds / 1e3;
}

void Marker::order(Stream leader, Stream follower) {
  const Marker marker;
  marker.record(leader);
  marker.hold_back(follower);
}

}  // namespace abreast::runtime::cuda
