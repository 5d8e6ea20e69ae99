// The rates are round figures for a recent server. Only a gap of severalfold between the devices has to come out right,
// since near the crossing the choice matters little.
#include <algorithm>

#include "cost/durations.h"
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
  constexpr double wait = 21e-6;
  return wait + launch_seconds(gpu, call);
}

double launch_seconds(const ir::Target& target, const CallProfile& launch) {
  constexpr double cpu_launch = 0.1e-6, gpu_launch = 4e-6;
  if (!target.is_gpu()) return cpu_launch + cpu_seconds(target.processors, launch);
  // Other GPUs have fewer multiprocessors than the default one, and most have few units for f64.
  const ir::Target usual = ir::Target::cuda();
  const double share = std::min(static_cast<double>(target.processors) / usual.processors, 1.0);
  const double f64_surcharge = std::max((static_cast<double>(target.f64_slowdown) / usual.f64_slowdown) - 1, 0.0);
  return gpu_launch + default_gpu.seconds((launch.work + (f64_surcharge * launch.f64_work)) / share, launch);
}

double transfer_seconds(int threads, double bytes) {
  constexpr double bus_bandwidth = 25e9;
  // The host reads and writes each byte on its way to the bus.
  return bytes / std::min(bus_bandwidth, cpu_rates(threads).bandwidth / 2);
}

}  // namespace abreast::cost
