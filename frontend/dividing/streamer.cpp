// Each pass over the data is a Stage. Half of the memory that the small arguments leave holds two sets of pieces, so
// that one is copied while kernels, which a second thread runs, read the other; the other half is for a chunk's results
// and temporaries. What is left of the program after a pass may need another, as x - mean(x) does.
#include "frontend/dividing/streamer.h"

#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "frontend/function/slot_values.h"
#include "ir/interruption.h"
#include "ir/text.h"
#include "runtime/helper_thread.h"
#include "runtime/stack.h"
#include "runtime/tensor_data.h"
#include "runtime/trace.h"

namespace abreast::frontend {
namespace {

using runtime::TensorData;
using std::int64_t;

/// The largest arguments on the host, until the others take at most a quarter of the budget.
ir::Values large_inputs(const ir::Program& program, std::span<const Tensor> arguments, std::size_t budget) {
  const auto bytes = [&](std::size_t i) {
    return arguments[i].device() == Device::cpu() ? TensorData::of(arguments[i]).view().bytes() : 0;
  };
  std::vector<std::size_t> order(arguments.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), bytes);
  std::size_t left = 0;
  for (const std::size_t i : order) left += bytes(i);
  ir::Values large;
  for (const std::size_t i : order) {
    if (bytes(i) == 0 || (!large.empty() && left <= budget / 4)) break;
    large.push_back(program.inputs[i]);
    left -= bytes(i);
  }
  return large;
}

std::vector<Tensor> joined(std::span<const Tensor> first, const std::vector<Tensor>& second) {
  std::vector<Tensor> all(first.begin(), first.end());
  all.insert(all.end(), second.begin(), second.end());
  return all;
}

/// Writes a dense chunk into its place along `axis` of a dense tensor. Both are on the host, if `axis` is not 0.
void paste(const Tensor& whole, const Tensor& chunk, int axis, int64_t start) {
  if (axis == 0) return runtime::copy_into(runtime::slice_of(whole, 0, start, chunk.shape()[0]), chunk);
  const auto& shape = whole.shape();
  const int64_t rows = std::accumulate(shape.begin(), shape.begin() + axis, int64_t{1}, std::multiplies<>());
  const int64_t step = whole.strides()[axis] * ir::byte_width(whole.dtype()), run = chunk.shape()[axis] * step;
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(static_cast<const std::byte*>(chunk.data()) + (row * run), run,
                static_cast<std::byte*>(whole.data()) + (((row * shape[axis]) + start) * step));
  }
}

Tensor stacked(const std::vector<Tensor>& parts) {
  std::vector<int64_t> shape = parts[0].shape();
  shape.insert(shape.begin(), std::ssize(parts));
  Tensor stack = Tensor::empty(parts[0].dtype(), shape);
  for (int64_t row = 0; const Tensor& part : parts) runtime::copy_into(runtime::slice_of(stack, 0, row++, 1), part);
  return stack;
}

/// One pass over the data.
class Pass {
 public:
  Pass(Streamer& streamer, const ir::Program& program, const Stage& stage, std::span<const Tensor> arguments,
       Device device, std::size_t budget)
      : stage_(stage),
        device_(device),
        processor_(runtime::processor_of(device)),
        probe_(streamer.bind(stage.probe, {arguments.begin(), arguments.end()})),
        chunk_(streamer.bind(stage.chunk, {arguments.begin(), arguments.end()})),
        totals_(chunk_.engine->totals()),
        rows_(stage.rows.size()),
        partials_(stage.chunk.outputs.size() - rows_.size() - stage.states.outputs.size()) {
    if (!stage.states.outputs.empty()) {
      Streamer::Bound initial = streamer.bind(stage.states, {arguments.begin(), arguments.end()});
      for (Tensor& argument : initial.arguments) argument = moved(argument, Device::cpu());
      states_ = initial.engine->run(initial.arguments, {Device::cpu()});
    }
    for (const Chunker::Piece& piece : stage.pieces) {
      sources_.push_back(arguments[std::ranges::find(program.inputs, piece.whole) - program.inputs.begin()]);
    }
    for (Tensor& argument : probe_.arguments) argument = moved(argument, Device::cpu());
    for (Tensor& argument : chunk_.arguments) {
      if (argument.rank() == 0) continue;
      budget -= std::min(budget, bytes_to_bring(argument, device));
      argument = moved(argument, device);
    }
    // Larger pieces gain nothing, and a fixed size keeps the order of sums apart from the memory that is free.
    constexpr std::size_t largest_room = std::size_t{128} << 20;
    room_ = std::min(budget / 4, largest_room);
    working_bytes_ = budget - (2 * room_);
    for (Tensor& block : blocks_) block = Tensor::empty(u8, {room_}, device);
    processor_.synchronise();
  }
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  /// No copy may still be writing to the blocks when they are reused.
  ~Pass() {
    try {
      processor_.mark_uploads()();
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): a failed device copies nothing more
    }
  }

  /// False if even a chunk of length 1 is too large.
  bool run() {
    count_ = first_guess();
    while (true) {
      try {
        send_the_rest();
        return !uncut_;
      } catch (const MemoryError&) {
        processor_.mark_uploads()();
        processor_.synchronise();
        count_ = std::min(count_, stage_.length - done_) / 2;
      }
    }
  }

  Engine* engine() const { return chunk_.engine; }
  const std::vector<Tensor>& rows() const { return rows_; }
  /// The stacks of partial results, and then the last states.
  std::vector<Tensor> remains() const {
    std::vector<Tensor> stacks(partials_.size());
    std::ranges::transform(partials_, stacks.begin(), stacked);
    return joined(stacks, states_);
  }

 private:
  struct Chunk {
    int64_t start, length;
    /// The pieces are on the host until they are uploaded.
    std::vector<Tensor> numbers, pieces;
  };

  static std::size_t padded(const Tensor& piece) {
    constexpr std::size_t alignment = 256;
    return (TensorData::of(piece).view().bytes() + alignment - 1) / alignment * alignment;
  }

  Tensor moved(const Tensor& tensor, Device to) {
    totals_.add_transfer(tensor.device(), to, bytes_to_bring(tensor, to));
    return bring(tensor, to);
  }

  /// With a margin for windows, and round, so that most chunks are aligned alike.
  int64_t first_guess() const {
    double bytes = 1;
    for (const Tensor& source : sources_) bytes += static_cast<double>(padded(source));
    const double share = std::min(0.9 * static_cast<double>(room_) / bytes, 1.0);
    const auto count = static_cast<int64_t>(share * static_cast<double>(stage_.length));
    return count > 1024 ? count / 256 * 256 : std::max<int64_t>(count, 1);
  }

  /// The next chunk, shortened until it fits in a block.
  std::optional<Chunk> cut() {
    for (; uncut_ && count_ > 0; count_ /= 2) {
      const int64_t start = *uncut_;
      const int64_t length = std::min(count_, stage_.length - start);
      std::vector<Tensor> numbers = {Tensor::scalar(start), Tensor::scalar(length)};
      numbers = joined(numbers, probe_.engine->run(joined(probe_.arguments, numbers), {Device::cpu()}));
      std::vector<Tensor> pieces;
      std::size_t bytes = 0;
      for (const Chunker::Piece& piece : stage_.pieces) {
        const Tensor& source = sources_[pieces.size()];
        const int64_t extent = source.shape()[piece.axis];
        const int64_t first = std::clamp<int64_t>(numbers[piece.start].item<int64_t>(), 0, extent);
        const int64_t end = std::clamp(numbers[piece.end].item<int64_t>(), first, extent);
        bytes += padded(pieces.emplace_back(runtime::slice_of(source, piece.axis, first, end - first)));
      }
      if (bytes > room_) continue;
      uncut_ = start + length < stage_.length ? std::optional(start + length) : std::nullopt;
      return Chunk{start, length, std::move(numbers), std::move(pieces)};
    }
    return std::nullopt;
  }

  /// This thread only packs and sends, since that takes the longest and the CPU's workers are used to it.
  void send_the_rest() {
    runtime::HelperThread helper;
    // A turn ends when its block is free, and gives the next chunk for that block.
    std::deque<std::future<std::optional<Chunk>>> turns;
    const auto begin_turn = [&](const auto& job) {
      // A profile has one thread's events.
      turns.push_back(runtime::recorded_events() != nullptr ? std::async(std::launch::deferred, job)
                                                            : helper.give(job));
    };
    uncut_ = done_;
    while (turns.size() < blocks_.size()) begin_turn([this] { return cut(); });
    for (; !turns.empty(); turns.pop_front()) {
      ir::heed_interruption();
      std::optional<Chunk> chunk = turns.front().get();
      if (!chunk) continue;
      upload(*chunk);
      begin_turn([this, sent = std::move(*chunk), await_upload = processor_.mark_uploads()]() -> std::optional<Chunk> {
        if (sent.start != done_) return std::nullopt;  // the one before has failed
        std::optional<Chunk> later = cut();
        await_upload();
        compute(sent);
        return later;
      });
    }
  }

  /// Starts copying into the block whose turn it is.
  void upload(Chunk& chunk) {
    const Tensor& block = blocks_[turn_++ % blocks_.size()];
    int64_t offset = 0;
    for (Tensor& piece : chunk.pieces) {
      const runtime::Strided from = TensorData::of(piece).view();
      Tensor there =
          runtime::view_of(block, offset, piece.dtype(), piece.shape(), runtime::dense_strides(piece.shape()));
      processor_.upload_beside(TensorData::of(there).data, from);
      totals_.add_transfer(Device::cpu(), device_, from.bytes());
      offset += static_cast<int64_t>(padded(piece));
      piece = std::move(there);
    }
  }

  /// Waits for the chunk, after which its block is free.
  void compute(const Chunk& chunk) {
    const std::vector<Tensor> arguments =
        joined(joined(chunk_.arguments, chunk.numbers), joined(chunk.pieces, states_));
    keep(chunk_.engine->run(arguments, {device_, {}, working_bytes_}), chunk.start);
    done_ += chunk.length;
  }

  void keep(const std::vector<Tensor>& results, int64_t start) {
    results[0].wait();
    for (std::size_t k = 0; k < rows_.size(); ++k) {
      const int axis = stage_.rows[k].axis;
      std::vector<int64_t> shape = results[k].shape();
      shape[axis] = stage_.length;
      if (!rows_[k]) rows_[k] = Tensor::empty(results[k].dtype(), shape);
      totals_.add_transfer(device_, Device::cpu(), bytes_to_bring(results[k], Device::cpu()));
      paste(rows_[k], axis == 0 ? results[k] : results[k].to(Device::cpu()), axis, start);
    }
    for (std::size_t k = 0; k < partials_.size(); ++k) {
      partials_[k].push_back(moved(results[rows_.size() + k], Device::cpu()));
    }
    states_.assign(results.end() - std::ssize(states_), results.end());
  }

  const Stage& stage_;
  Device device_;
  runtime::Processor& processor_;
  Streamer::Bound probe_, chunk_;
  Totals& totals_;
  /// What each piece is a part of.
  std::vector<Tensor> sources_;
  std::array<Tensor, 2> blocks_;
  std::size_t turn_ = 0;
  std::size_t room_ = 0, working_bytes_ = 0;
  /// The length of a chunk, and of all those that have been computed.
  int64_t count_ = 0, done_ = 0;
  /// Where the next chunk starts, if there is one.
  std::optional<int64_t> uncut_;
  std::vector<Tensor> rows_, states_;
  std::vector<std::vector<Tensor>> partials_;
};

using Results = std::optional<std::vector<Tensor>>;

Results stream(Streamer& streamer, const ir::Program& program, std::span<const Tensor> arguments, Device device,
               std::size_t budget, int passes_left);

Results run_or_stream(Streamer& streamer, const Streamer::Bound& rest, Device device, std::size_t budget,
                      int passes_left) {
  try {
    std::vector<Tensor> results = rest.engine->run(rest.arguments, {device, {}, budget});
    for (Tensor& result : results) {
      rest.engine->totals().add_transfer(device, Device::cpu(), bytes_to_bring(result, Device::cpu()));
      result = result.to(Device::cpu());
    }
    return results;
  } catch (const MemoryError&) {
    return stream(streamer, rest.engine->program(), rest.arguments, device, budget, passes_left);
  }
}

Results stream(Streamer& streamer, const ir::Program& program, std::span<const Tensor> arguments, Device device,
               std::size_t budget, int passes_left) {
  if (passes_left == 0) return std::nullopt;
  const std::optional<Stage> stage = streamer.stage(program, arguments, large_inputs(program, arguments, budget));
  if (!stage) return std::nullopt;
  std::vector<Tensor> results(program.outputs.size()), remains;
  {
    Pass pass(streamer, program, *stage, arguments, device, budget);
    if (!pass.run()) return std::nullopt;
    for (std::size_t k = 0; k < stage->rows.size(); ++k) results[stage->rows[k].output] = pass.rows()[k];
    remains = pass.remains();
    streamer.set_latest(pass.engine());
  }
  if (stage->rest.outputs.empty()) return results;
  const Streamer::Bound rest = streamer.bind(stage->rest, joined(arguments, remains));
  const Results others = run_or_stream(streamer, rest, device, budget, passes_left - 1);
  if (!others) return std::nullopt;
  auto other = others->begin();
  for (Tensor& result : results) {
    if (!result) result = *other++;
  }
  return results;
}

}  // namespace

std::pair<ir::Value, Tensor> lengths_alone(const ir::Value& input, const Tensor& argument) {
  ir::Shape shape = input.shape();
  shape.emplace_back(0);
  std::vector<int64_t> lengths = argument.shape();
  lengths.push_back(0);
  return {ir::Value(ir::make_node(ir::op::Input{}, {}, {{u8, shape}}, input.node().name)), Tensor::empty(u8, lengths)};
}

Results Streamer::run(std::span<const Tensor> arguments, Device device, std::size_t budget) {
  constexpr int most_passes = 16;
  return runtime::with_deep_stack(
      [&] { return stream(*this, whole_.program(), arguments, device, budget, most_passes); });
}

std::optional<Stage> Streamer::stage(const ir::Program& program, std::span<const Tensor> arguments,
                                     const ir::Values& large_inputs) {
  StageKey key = {program.outputs, large_inputs, {}};
  std::vector<int64_t>& sizes = std::get<2>(key);
  for (const Tensor& argument : arguments) {
    sizes.insert(sizes.end(), argument.shape().begin(), argument.shape().end());
    if (argument.rank() == 0 && argument.dtype() == i64) sizes.push_back(argument.item<int64_t>());
  }
  const runtime::ForkDelay delay;
  const std::scoped_lock lock(mutex_);
  return stages_.find_or_make(key, [&] { return plan_stage(program, arguments, large_inputs); });
}

Streamer::Bound Streamer::bind(ir::Program program, std::vector<Tensor> arguments) {
  std::unordered_set<const ir::Node*> used;
  for (const ir::NodePtr& node : ir::reachable(program.outputs)) used.insert(node.get());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    ir::Value& input = program.inputs[i];
    if (used.contains(&input.node()) || arguments[i].size() == 0) continue;
    std::tie(input, arguments[i]) = lengths_alone(input, arguments[i]);
  }
  const runtime::ForkDelay delay;
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<Engine>& engine = engines_[ir::print(program)];
  if (!engine) engine = std::make_unique<Engine>(program, whole_.settings(), whole_.totals());
  return {engine.get(), std::move(arguments)};
}

}  // namespace abreast::frontend
