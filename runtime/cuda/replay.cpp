#include "runtime/cuda/replay.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <boost/container/small_vector.hpp>
#include <climits>

namespace abreast::runtime::cuda {

void launch_kernel(const Launch& launch, Status* status, Stream stream) {
  if (launch.blocks > INT_MAX) {
    throw ShapeError(fmt::format("kernel: {} blocks are past the GPU's limit of {}", launch.blocks, INT_MAX));
  }
  boost::container::small_vector<const void*, 32> parameters;
  for (void* const& buffer : launch.buffers) parameters.push_back(static_cast<const void*>(&buffer));
  for (const std::int64_t& scalar : launch.scalars) parameters.push_back(&scalar);
  parameters.push_back(static_cast<const void*>(&status));
  const auto start = [&](auto routine, auto... extra) {
    return routine(launch.entry, static_cast<unsigned>(launch.blocks), 1, 1, static_cast<unsigned>(launch.threads), 1,
                   1, static_cast<unsigned>(launch.shared_bytes), stream, const_cast<void**>(parameters.data()),
                   extra...);
  };
  if (launch.is_cooperative) {
    check(start(driver().launch_cooperatively),
          "launching a resident loop (the pass resident_loops can be switched off)");
  } else {
    check(start(driver().launch, nullptr), "launching a kernel");
  }
}

void Script::add_launch(const Launch& launch, Status* status) {
  commands_.push_back({Command::Kind::Launch, launch.entry, status, launch.blocks, launch.shared_bytes, launch.threads,
                       launch.buffers.size(), launch.scalars.size(), launch.is_cooperative});
  buffers_.insert(buffers_.end(), launch.buffers.begin(), launch.buffers.end());
  scalars_.insert(scalars_.end(), launch.scalars.begin(), launch.scalars.end());
}

void Script::add_zero(void* data, std::size_t bytes) {
  commands_.push_back({.kind = Command::Kind::Zero, .target = data, .bytes = static_cast<std::int64_t>(bytes)});
}

void Script::add_product(const Product& product) {
  commands_.push_back({.kind = Command::Kind::Product});
  products_.push_back(product);
}

std::uint64_t Script::hash() const {
  std::uint64_t hash = XXH3_64bits(static_cast<const void*>(buffers_.data()), buffers_.size() * sizeof(void*));
  hash = XXH3_64bits_withSeed(scalars_.data(), scalars_.size() * sizeof(std::int64_t), hash);
  const auto mix = [&](const auto&... fields) {
    ((hash = XXH3_64bits_withSeed(static_cast<const void*>(&fields), 8, hash)), ...);
  };
  for (const Command& command : commands_) mix(command.target, command.status, command.blocks, command.bytes);
  for (const Product& p : products_) mix(p.a.data, p.b.data, p.c, p.batch, p.m, p.n, p.k);
  return hash;
}

void Script::clear() {
  commands_.clear();
  buffers_.clear();
  scalars_.clear();
  products_.clear();
}

void Script::issue(Libraries& libraries, Stream stream) const {
  std::span buffers = buffers_;
  std::span scalars = scalars_;
  auto product = products_.begin();
  for (const Command& command : commands_) {
    if (command.kind == Command::Kind::Product) {
      libraries.multiply(*product++, stream);
    } else if (command.kind == Command::Kind::Zero) {
      check(driver().fill(command.target, 0, static_cast<std::size_t>(command.bytes), stream), "clearing GPU memory");
    } else {
      launch_kernel({command.target, command.threads, command.blocks, command.bytes, 1, buffers.first(command.buffers),
                     scalars.first(command.scalars), command.is_cooperative},
                    command.status, stream);
      buffers = buffers.subspan(command.buffers);
      scalars = scalars.subspan(command.scalars);
    }
  }
}

bool Replayer::issue(const Script& script, Libraries& libraries, Stream capture_stream) {
  constexpr std::size_t shortest_graph = 8;
  Entry* entry = nullptr;
  if (script.size() >= shortest_graph) {
    const std::uint64_t hash = script.hash();
    ++clock_;
    if (const auto found = entries_.find(hash); found != entries_.end()) {
      entry = &found->second;
      entry->last_used = clock_;
    } else if (make_room()) {
      entries_[hash].last_used = clock_;
    }
  }
  if (entry != nullptr && !std::exchange(entry->tried, true)) {
    entry->script = script;
    entry->graph = capture(script, libraries, capture_stream);
  }
  if (entry == nullptr || !entry->graph || entry->script != script) {
    script.issue(libraries, main_stream);
    return false;
  }
  check(driver().launch_graph(entry->graph.get(), main_stream), "launching a graph");
  return true;
}

/// Null if it cannot be captured, as when another thread synchronises the whole device meanwhile.
std::shared_ptr<OpaqueGraphExec> Replayer::capture(const Script& script, Libraries& libraries, Stream stream) {
  const Driver& api = driver();
  if (api.begin_capture(stream, relaxed_capture) != success) return nullptr;
  bool complete = true;
  try {
    script.issue(libraries, stream);
  } catch (const Error&) {
    complete = false;
  }
  Graph graph = nullptr;
  GraphExec exec = nullptr;
  complete =
      api.end_capture(stream, &graph) == success && complete && api.instantiate_graph(&exec, graph, 0) == success;
  if (graph != nullptr) api.destroy_graph(graph);
  if (!complete) return nullptr;
  return {exec, [context = context_](GraphExec done) { context->retire([&] { driver().destroy_graph_exec(done); }); }};
}

/// A loop too long for the table keeps the scripts that it has, rather than pushing each out before it comes again.
bool Replayer::make_room() {
  constexpr std::size_t most_entries = 256;
  constexpr std::uint64_t patience = 16 * most_entries;
  if (entries_.size() < most_entries) return true;
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.last_used + patience < clock_; });
  return entries_.size() < most_entries;
}

}  // namespace abreast::runtime::cuda
