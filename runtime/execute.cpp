// The interpreter of plans, for every device. It runs at each call, so its tables lie on the stack where they fit.
#include <fmt/format.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <climits>
#include <cstdlib>

#include "ir/interruption.h"
#include "ir/size_evaluate.h"
#include "runtime/executable.h"
#include "runtime/tensor_data.h"
#include "runtime/trace.h"

namespace abreast::runtime {
namespace {

template <class T, std::size_t Inline = 16>
using Small = boost::container::small_vector<T, Inline>;

template <class T, std::size_t Inline>
std::span<const T> span_of(const Small<T, Inline>& items) {
  return {items.data(), items.size()};
}

/// Later ones would soon take longer than the plain loop does on the other device.
constexpr std::int64_t attempts_before_leaving = 4;

class Slots {
 public:
  Slots(const Plan& plan, std::span<const std::int64_t> arguments) : values_(arguments.begin(), arguments.end()) {
    values_.resize(std::max(values_.size(), static_cast<std::size_t>(plan.slot_count)));
  }

  std::int64_t& operator[](int slot) { return values_[slot]; }
  std::int64_t operator()(const Size& size) const {
    return size.terms().empty() ? size.offset() : size.evaluate(span_of(values_));
  }
  Small<std::int64_t> operator()(std::span<const Size> sizes) const {
    Small<std::int64_t> values;
    for (const Size& size : sizes) values.push_back((*this)(size));
    return values;
  }
  void check(const command::Check& check) const {
    if (ir::evaluate_saturated(check.nonnegative, span_of(values_)) >= 0) return;
    check.failure.raise(span_of((*this)(check.details)));
  }

 private:
  Small<std::int64_t, 64> values_;
};

std::string_view name_of(command::Factorisation::Kind kind) {
  constexpr std::array names = {"inverse", "solve_triangular", "cholesky", "lu", "qr", "eigh", "svd"};
  return names[static_cast<std::size_t>(kind)];
}

class Execution {
 public:
  Execution(const Executable& executable, Run& run, Queue& queue)
      : executable_(executable),
        plan_(executable.plan()),
        run_(run),
        queue_(queue),
        slots_(plan_, run.slots),
        buffers_(std::max(static_cast<std::size_t>(plan_.buffer_count), run.arguments.size())) {
    for (std::size_t i = 0; i < run.arguments.size(); ++i) buffers_[i] = Buffer(run.arguments[i]);
    for (std::size_t i = 0; i < plan_.constants.size(); ++i) {
      buffers_[plan_.constants[i].buffer] = Buffer(executable.constant(i));
    }
  }

  void follow(const Commands& commands) {
    for (const Command& command : commands) std::visit([this](const auto& action) { perform(action); }, command.action);
  }

  void collect_results() {
    const Device device = processor().device();
    const Outcomes none;
    const Outcomes& pending = run_.results_carry_errors ? run_.pending : none;
    run_.results.reserve(plan_.outputs.size());
    for (const Plan::Output& output : plan_.outputs) {
      std::vector<std::int64_t> shape(output.shape.size());
      std::ranges::transform(output.shape, shape.begin(), [&](const Size& extent) { return slots_(extent); });
      run_.results.push_back(
          TensorData::dense(output.dtype, std::move(shape), device, std::move(buffers_[output.buffer]), pending));
    }
  }

 private:
  Processor& processor() const { return *executable_.kernels().processor(); }
  void* address(int buffer) const { return buffers_[buffer].data(); }

  Small<void*> addresses(const std::vector<int>& buffers) const {
    Small<void*> list;
    for (const int buffer : buffers) list.push_back(address(buffer));
    return list;
  }

  // Every buffer enters and leaves the table by these two, which keep count.

  void put(int number, Buffer buffer) {
    discard(number);
    live_bytes_ += buffer.bytes();
    if (executable_.output_of(number) < 0) temporary_bytes_ += buffer.bytes();
    run_.temporary_bytes = std::max(run_.temporary_bytes, static_cast<std::int64_t>(temporary_bytes_));
    buffers_[number] = std::move(buffer);
  }

  Buffer take(int number) {
    live_bytes_ -= buffers_[number].bytes();
    if (executable_.output_of(number) < 0) temporary_bytes_ -= buffers_[number].bytes();
    return std::move(buffers_[number]);
  }

  void discard(int number) {
    if (buffers_[number].owns()) queue_.release(take(number));
  }

  /// The caller's own memory for the buffer, if there is any that suits.
  Buffer destination(int buffer, std::size_t bytes) const {
    const int output = executable_.output_of(buffer);
    if (run_.destinations.empty() || output < 0 || in_loop_ || !run_.destinations[output]) return {};
    const TensorData& tensor = TensorData::of(run_.destinations[output]);
    const bool aligned = reinterpret_cast<std::uintptr_t>(tensor.data) % buffer_alignment == 0;
    return aligned && tensor.view().bytes() == bytes ? Buffer(tensor.data) : Buffer();
  }

  /// Counts, and if need be times, one piece of the device's work. `describe` gives its span.
  template <class Work, class Describe>
  void submit(const Work& work, const Describe& describe) {
    ir::heed_interruption();
    ++run_.launches;
    if (!tracing_) return work();
    Span span = describe();
    if (recorded_events() == nullptr) return work();
    span.set_seconds(queue_.time(work));
  }

  void perform(const command::Allocate& command) {
    const Small<std::int64_t> shape = slots_(command.shape);
    const std::size_t bytes = dense_bytes(command.op, command.dtype, span_of(shape));
    discard(command.buffer);
    Buffer buffer = destination(command.buffer, bytes);
    if (!buffer && bytes > run_.byte_limit - live_bytes_) {
      throw MemoryError(
          fmt::format("{}: out of memory on {}: a tensor of type {} and shape {} needs {} bytes, and {} are available "
                      "within the limit",
                      command.op, processor().device().name(), ir::name_of(command.dtype), shape_text(span_of(shape)),
                      bytes, run_.byte_limit - live_bytes_));
    }
    if (!buffer) buffer = queue_.allocate(bytes);
    if (!buffer) processor().out_of_memory(command.op, command.dtype, span_of(shape));
    if (command.zeroed && bytes > 0) queue_.zero(buffer.data(), bytes);
    put(command.buffer, std::move(buffer));
  }

  void perform(const command::Release& command) { discard(command.buffer); }

  void perform(const command::Move& command) {
    Small<Buffer> moving;
    for (const int from : command.from) moving.push_back(take(from));
    for (std::size_t i = 0; i < moving.size(); ++i) put(command.to[i], std::move(moving[i]));
  }

  void perform(const command::Launch& command) {
    const std::int64_t blocks = slots_(command.blocks);
    if (blocks <= 0) return;
    const Small<void*> buffers = addresses(command.buffers);
    const Small<std::int64_t> scalars = slots_(command.scalars);
    const Launch launch = {.entry = executable_.entry(command.kernel),
                           .threads = plan_.kernels[command.kernel].threads,
                           .blocks = blocks,
                           .shared_bytes = slots_(command.shared_bytes),
                           .grain = slots_(command.grain),
                           .buffers = span_of(buffers),
                           .scalars = span_of(scalars),
                           .is_cooperative = plan_.kernels[command.kernel].is_cooperative};
    submit([&] { queue_.launch(launch); },
           [&] {
             return Span(Event::Kind::kernel, fmt::format("kernel {}", command.kernel), slots_(command.bytes),
                         command.description);
           });
  }

  void perform(const command::Check& command) { slots_.check(command); }
  void perform(const command::SetSlot& command) { slots_[command.slot] = slots_(command.value); }

  void perform(const command::ReadBack& command) {
    ++run_.read_backs;
    slots_[command.slot] = queue_.read(address(command.buffer));
  }

  void perform(const command::Loop& command) {
    const bool outermost = !std::exchange(in_loop_, true);
    if (outermost) queue_.begin_loop();
    const std::int64_t trips = slots_(command.trips);
    std::int64_t steps_run = 0;
    for (bool stop = false; !stop && steps_run < trips; ++steps_run) {
      if (command.attempts && run_.leaves_plain_loops && steps_run == attempts_before_leaving) throw NeverForgets();
      slots_[command.index_slot] = steps_run;
      follow(command.body);
      stop = slots_(command.stop) != 0;
    }
    slots_[command.index_slot] = steps_run;
    if (outermost) queue_.end_loop();
    in_loop_ = !outermost;
    if (!command.attempts) return;
    const std::int64_t verdict = slots_(command.stop);
    run_.repeated_chunks += std::abs(verdict) - 1;
    if (verdict < 0 && run_.leaves_plain_loops) throw NeverForgets();
  }

  void perform(const command::Branch& command) {
    follow(slots_(command.condition) != 0 ? command.if_nonzero : command.if_zero);
  }

  Product::Operand operand(const MatrixOperand& matrix, DType dtype, std::int64_t rows, std::int64_t columns) const {
    if (matrix.transposed) std::swap(rows, columns);
    const std::int64_t leading = rows == 1 ? columns : slots_(matrix.leading);
    ir::expect(leading >= columns, "the rows of a matrix for BLAS overlap");
    const auto* start = static_cast<const std::byte*>(address(matrix.buffer));
    return {start + (slots_(matrix.offset) * ir::byte_width(dtype)), leading, slots_(matrix.batch_stride),
            matrix.transposed};
  }

  void perform(const command::MatrixProduct& command) {
    const std::int64_t batch = slots_(command.batch), m = slots_(command.m), n = slots_(command.n),
                       k = slots_(command.k);
    const std::int64_t width = ir::byte_width(command.dtype);
    if (batch == 0 || m == 0 || n == 0) return;
    if (k == 0) return queue_.zero(address(command.c), static_cast<std::size_t>(batch * m * n * width));

    Product product = {command.dtype,
                       batch,
                       m,
                       n,
                       k,
                       operand(command.a, command.dtype, m, k),
                       operand(command.b, command.dtype, k, n),
                       address(command.c)};
    // Stacked rows times one matrix are one tall product.
    Product::Operand& a = product.a;
    if (m == 1 && a.batch_stride >= k && product.b.batch_stride == 0 && (!a.transposed || a.leading == 1)) {
      a = {a.data, a.batch_stride, a.batch_stride, false};
    }
    if (product.b.batch_stride == 0 && !a.transposed && a.batch_stride == m * a.leading) {
      product.m *= std::exchange(product.batch, 1);
    }
    submit([&] { queue_.multiply(product); },
           [&] {
             return Span(Event::Kind::kernel, "matmul", batch * ((m * k) + (k * n) + (m * n)) * width,
                         fmt::format("library, {} of ({}, {}) by ({}, {})", batch, m, k, k, n));
           });
  }

  void perform(const command::Factorisation& command) {
    using Kind = command::Factorisation::Kind;
    const std::int64_t batch = slots_(command.batch), m = slots_(command.m), n = slots_(command.n);
    const std::int64_t k = command.kind == Kind::SolveTriangular ? slots_(command.k) : 1;
    if (batch == 0 || k == 0) return;
    if (m == 0 || n == 0) {
      if (command.kind == Kind::Lu) fill_with_ones(address(command.results[2]), command.dtype, batch);
      return;
    }
    if (std::max({m, n, k}) > INT_MAX) {
      throw ShapeError(fmt::format("{}: a matrix with {} rows or columns is past the libraries' limit of {}",
                                   name_of(command.kind), std::max({m, n, k}), INT_MAX));
    }
    const Small<void*> operands = addresses(command.operands), results = addresses(command.results);
    const Factoring factoring = {
        &command,          batch,           static_cast<int>(m), static_cast<int>(n), static_cast<int>(k),
        span_of(operands), span_of(results)};
    submit([&] { queue_.factorise(factoring); },
           [&] {
             return Span(Event::Kind::kernel, name_of(command.kind), 2 * batch * m * n * ir::byte_width(command.dtype),
                         fmt::format("library, {} of ({}, {})", batch, m, n));
           });
  }

  void perform(const command::Fourier& command) {
    const Transform job = {
        command.kind,           command.dtype, slots_(command.batch), slots_(command.length), address(command.operand),
        address(command.result)};
    if (job.batch == 0 || job.length == 0) return;
    submit([&] { queue_.transform(job); },
           [&] {
             return Span(Event::Kind::kernel, "fourier", job.batch * (job.operand_row_bytes() + job.result_row_bytes()),
                         fmt::format("library, {} of length {}", job.batch, job.length));
           });
  }

  /// The signs of empty permutations.
  void fill_with_ones(void* data, DType dtype, std::int64_t count) {
    const ir::Array one = ir::Array::scalar(ir::Literal::real(dtype, 1));
    if (in_loop_) queue_.end_loop();
    processor().upload(data, {one.bytes.data(), dtype, std::array{count}, std::array<std::int64_t, 1>{0}});
    if (in_loop_) queue_.begin_loop();
  }

  const Executable& executable_;
  const Plan& plan_;
  Run& run_;
  Queue& queue_;
  Slots slots_;
  Small<Buffer> buffers_;
  std::size_t live_bytes_ = 0, temporary_bytes_ = 0;
  bool in_loop_ = false;
  bool tracing_ = tracing();
};

}  // namespace

void execute(const Executable& executable, Run& run, Queue& queue) {
  Execution execution(executable, run, queue);
  execution.follow(executable.plan().commands);
  execution.collect_results();
}

void check_sizes(const Plan& plan, std::span<const std::int64_t> slots) {
  Slots values(plan, slots);
  for (const Command& command : plan.commands) {
    if (const auto* check = std::get_if<command::Check>(&command.action)) values.check(*check);
    if (const auto* set = std::get_if<command::SetSlot>(&command.action)) values[set->slot] = values(set->value);
    const bool sets_slots_from_data = std::holds_alternative<command::ReadBack>(command.action) ||
                                      std::holds_alternative<command::Loop>(command.action) ||
                                      std::holds_alternative<command::Branch>(command.action);
    if (sets_slots_from_data) return;
  }
}

}  // namespace abreast::runtime
