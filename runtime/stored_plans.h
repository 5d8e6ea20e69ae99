// Plans, kept between processes in the disk cache.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/disk_cache.h"
#include "runtime/plan.h"

namespace abreast::runtime {

/// Those that this build of the library made from one recipe.
class StoredPlans {
 public:
  /// The recipe holds all that a plan depends on, but for the sizes of the call.
  StoredPlans(DiskCache cache, std::string_view recipe);

  /// One whose guards the slots pass.
  std::optional<Plan> find(std::span<const std::int64_t> slots) const;
  void add(const Plan& plan) const;

 private:
  std::vector<std::string> read_index() const;

  DiskCache cache_;
  std::string index_key_;
};

}  // namespace abreast::runtime
