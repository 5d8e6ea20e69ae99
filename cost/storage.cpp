#include <algorithm>

#include "cost/model.h"

namespace abreast::cost {

std::int64_t shared_budget(const ir::Target& target) {
  constexpr std::int64_t blocks_a_processor = 2;  // so that one works while the other waits at a barrier
  constexpr std::int64_t on_every_gpu = 48 << 10;
  return std::max(target.shared_bytes / blocks_a_processor, on_every_gpu);
}

std::int64_t shared_budget(const ir::Target& target, int crowd) {
  return (target.shared_bytes / crowd) - reserved_shared_bytes;
}

std::int64_t most_scratch_blocks(const ir::Target& target) {
  constexpr std::int64_t resident_blocks = 32;  // a multiprocessor runs no more at once
  return resident_blocks * target.processors;
}

bool worth_a_tile(std::int64_t elements) {
  constexpr std::int64_t largest_on_chip = 4096;  // 32 KiB of f64
  return elements <= largest_on_chip;
}

bool recomputes_long_rows(const ir::Target& target, double cost) {
  // Such a row would be kept in scratch memory, and a GPU does about this much in the time of the trip there and back.
  constexpr double store_and_load = 100;
  return target.is_gpu() && cost < store_and_load;
}

bool stages(const ir::Target& target, std::int64_t pitch, std::int64_t length, int element_bytes, std::int64_t total) {
  constexpr std::int64_t most_bytes = 20 << 10;  // more would leave room for too few blocks
  constexpr std::int64_t widest_load = 16;       // a GPU reads a record of this size at full speed as it lies
  constexpr std::int64_t least_overlap = 4;      // windows that must share a record to repay transposing it
  if (total > most_bytes) return false;
  const bool uses_most_of_copy = 2 * length > pitch;
  if (target.is_gpu()) return pitch * element_bytes > widest_load && uses_most_of_copy;
  return pitch > 1 && pitch <= register_tile && length >= least_overlap * pitch && length % pitch == 0;
}

int staging_run(const ir::Target& target, std::int64_t pitch) {
  // A thread copies `pitch` elements in all, and a longer run than that would never be whole.
  constexpr int long_run = 16, short_run = 4;
  if (!target.is_gpu()) return 1;
  return pitch >= long_run ? long_run : short_run;
}

}  // namespace abreast::cost
