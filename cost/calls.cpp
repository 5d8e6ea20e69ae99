// The rates are round figures for a recent server. Only a gap of severalfold between the devices has to come out right,
// since near the crossing the choice matters little.
#include <algorithm>

#include "cost/model.h"

namespace abreast::cost {
namespace {

/// Operations and bytes in a second, and the seconds from one operation to the next that needs it.
struct Rates {
  double operations, bandwidth, latency;

  double seconds(double work, const CallProfile& call) const {
    return std::max({work / operations, call.touched_bytes / bandwidth, call.depth * latency});
  }
};

constexpr Rates core = {.operations = 20e9, .bandwidth = 12e9, .latency = 1e-9};
constexpr Rates default_gpu = {.operations = 10e12, .bandwidth = 1.5e12, .latency = 10e-9};

Rates cpu_rates(int threads) {
  constexpr double host_bandwidth = 100e9;  // which all cores share
  return {threads * core.operations, std::min(threads * core.bandwidth, host_bandwidth), core.latency};
}

}  // namespace

double cpu_seconds(int threads, const CallProfile& call) { return cpu_rates(threads).seconds(call.work, call); }

double gpu_seconds(const ir::Target& gpu, const CallProfile& call) {
  constexpr double launch_and_wait = 25e-6;
  // Other GPUs have fewer multiprocessors than the default one, and most have few units for f64.
  const ir::Target usual = ir::Target::cuda();
  const double share = std::min(static_cast<double>(gpu.processors) / usual.processors, 1.0);
  const double f64_surcharge = std::max((static_cast<double>(gpu.f64_slowdown) / usual.f64_slowdown) - 1, 0.0);
  return launch_and_wait + default_gpu.seconds((call.work + (f64_surcharge * call.f64_work)) / share, call);
}

double transfer_seconds(int threads, double bytes) {
  constexpr double bus_bandwidth = 25e9;
  // The host reads and writes each byte on its way to the bus.
  return bytes / std::min(bus_bandwidth, cpu_rates(threads).bandwidth / 2);
}

}  // namespace abreast::cost
