// What a warp's loads and stores ask of the caches.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "codegen/kernel/samples.h"
#include "cost/machine.h"

namespace abreast::codegen::kernel {

class Traffic {
 public:
  Traffic(const Built& built, const ir::Target& target, TypicalSizes& sizes, double warps, int lanes);

  /// A body, by its first instruction, and how often its loop or branch is entered.
  struct Sweep {
    Id body = 0;
    double entries = 0;
  };
  /// Counts an access that the `active` threads make so many `times`, and gives a GPU's cache's cycles for one.
  double add(const Instruction& access, const Sample& offset, const std::vector<int>& active, double times,
             Sweep sweep);
  /// Once all are counted: the chance that a load from the buffer misses the near cache.
  double miss_rate(int buffer) const;
  void report(cost::Usage& usage) const;

 private:
  /// The accesses of one body to one buffer.
  struct Visit {
    double trips = 0;
    /// The bytes that its loads use: a share at most each time that it is entered, for the rest were read just before.
    double swept = 0;
    /// Those that it touches in one trip.
    std::set<std::uint64_t> lines = {};
  };
  struct Stream {
    /// The bytes of the buffer that are a warp's to fetch, since it reads them first.
    double share = 0;
    /// The bytes that its loads use, and those of the sectors that they touch.
    double used = 0, touched = 0;
    /// Every block reads the same part.
    bool is_common = true;
    /// 0 for scratch memory, which is not kept in the near cache.
    double size = 0;
    /// By the body's first instruction.
    std::map<Id, Visit> visits = {};
  };
  double fetched(const Stream& stream) const;

  const Kernel& kernel_;
  int lanes_;
  const ir::Target& target_;
  const cost::Pipeline& pipeline_;
  std::vector<Stream> streams_;
  double stored_ = 0;
};

}  // namespace abreast::codegen::kernel
