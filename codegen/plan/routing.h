// How each node of a scope that the host runs is carried out.
#pragma once

#include <memory>
#include <unordered_map>

#include "codegen/codegen.h"
#include "codegen/lower/storage.h"
#include "codegen/size_facts.h"

namespace abreast::codegen {

namespace resident {
struct Choice;
}

enum class Route : std::uint8_t {
  Kernel,      // in a generated kernel, perhaps with other nodes
  Patch,       // a kernel changes part of a buffer in place
  LongPrefix,  // several kernels share one scan
  RadixSort,
  Library,
  Resident,   // a sequential loop in one kernel whose blocks may wait for one another
  Host,       // a loop or branch whose regions the host runs
  HostValue,  // a size or a check that the host needs; never the route of a stored node
};

class Routing {
 public:
  Routing(const ir::Target& target, const Options& options, SizeFacts& facts)
      : target_(target), options_(options), facts_(facts) {}

  const ir::Target& target() const { return target_; }
  const Options& options() const { return options_; }
  SizeFacts& facts() { return facts_; }
  StoragePlanner& storage() { return storage_; }

  ir::Scope arrange(std::span<const ir::Value> results);
  Route of(const ir::Scope& scope, const ir::Node& node);
  resident::Choice& resident_choice(const ir::Node& loop) const { return *resident_.at(&loop); }
  Storage storage_of(const ir::Scope& scope, const ir::Values& results);
  /// Whether a map would run faster as one batched op after another.
  bool wants_distribution(const ir::Scope& scope, const ir::Node& map);

  /// Whether copying the value would cost more than a kernel of its own that changes it in place.
  bool is_worth_patching(const ir::Value& value);

  /// The length of the chunks that a product's sums are cut into, or 0. It stands inside `steps` steps of maps.
  std::int64_t product_chunk(const ir::Node& product, double steps = 1);

  /// Whether so many blocks of a GPU each have a processor.
  bool has_processors_for(const Size& blocks) { return target_.is_gpu() && facts_.at_most(blocks, target_.processors); }
  /// For a map over tiles that multiplies matrices, the lanes that serve each tile. For any other node, 0.
  int lanes_to_multiply(const ir::Scope& scope, const ir::Node& node);

  double elements(const Shape& shape) { return facts_.magnitude(ir::product(shape)); }
  /// Instructions that can run side by side. So a sequential loop counts one step, unless it is inside a map.
  double parallel_work(const ir::Scope& scope, const ir::Node& node, bool is_in_map = false);
  double parallel_work(const ir::Scope& scope, bool is_in_map = false);

 private:
  Route choose(const ir::Scope& scope, const ir::Node& node);
  /// The route that a loop or cond has if it does not stay resident.
  Route plain_route(const ir::Scope& scope, const ir::Node& node);
  bool stays_resident(const ir::Scope& scope, const ir::Node& node, Route otherwise);
  /// Whether a loop within the node gains more by staying resident than it costs the host to run what is around it.
  bool holds_resident_loop(const ir::Scope& scope, const ir::Node& node);
  bool deserves_own_lanes(const ir::Scope& scope, const ir::Node& node);
  bool is_patch(const ir::Node& update);
  bool overwrites_large_state(const ir::Scope& scope, const ir::Node& node);
  /// For a node inside `steps` steps of maps, which are those of `binders`.
  bool suits_library(const ir::Node& node, double steps, const std::vector<ir::Binder>& binders);
  bool sorts_by_digits(const ir::Node& node, double steps);
  /// The instructions that libraries would save within the node, which stands in `steps` steps of the maps of
  /// `binders`. Only a product has a generated form that may be near enough.
  double library_savings(const ir::Scope& scope, const ir::Node& node, double steps = 1,
                         std::vector<ir::Binder> binders = {});
  double expected_trips(const ir::op::Loop& loop);
  /// Whether the host can bound the size of every tile that the node's regions hold.
  bool fits_in_kernel(const ir::Scope& scope, const ir::Node& node);

  ir::Target target_;
  Options options_;
  SizeFacts& facts_;
  StoragePlanner storage_;
  std::unordered_map<const ir::Node*, Route> routes_;
  std::unordered_map<const ir::Node*, std::shared_ptr<resident::Choice>> resident_;
};

/// Visits the nodes of all regions within a node, each with its scope.
void for_each_inner_node(const ir::Scope& scope, const ir::Node& node,
                         const std::function<void(const ir::Scope&, const ir::Node&)>& visit);

}  // namespace abreast::codegen
