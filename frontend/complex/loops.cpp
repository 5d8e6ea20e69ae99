// The imaginary parts go after all the user's entries and outputs, so those keep their numbers in errors. Which outputs
// are complex shows only once the step has been traced, and if that was not foreseen it is traced again.
#include "frontend/complex/loops.h"

#include "abreast/labels.h"
#include "frontend/complex/parts.h"
#include "frontend/ops/operand.h"

namespace abreast::frontend {
namespace {

std::size_t arguments_of(const Tapped& entry) {
  if (!entry.value.has_value()) return 0;
  return entry.taps ? entry.taps->size() : 1;
}

class LoopByParts {
 public:
  LoopByParts(std::string_view op, const detail::Step& step, ScanOptions options)
      : op_(op), step_(step), options_(std::move(options)) {
    for (const Tapped& entry : options_.outputs_info) is_complex_output_.push_back(is_complex(entry.value));
  }

  std::vector<Expr> run(const RealLoop& build) {
    std::size_t arity = options_.non_sequences.size();
    for (const auto* entries : {&options_.sequences, &options_.outputs_info}) {
      for (const Tapped& entry : *entries) arity += arguments_of(entry);
    }
    // The builder has the error for that.
    if (step_.arity.value_or(arity) != arity) return build(step_, real_parts());
    while (true) {
      try {
        return joined(build({std::nullopt, [this](const auto& reals) { return real_step(reals); }}, all_parts()));
      } catch (const TraceAgain&) {  // NOLINT(bugprone-empty-catch)
      }
    }
  }

 private:
  struct TraceAgain {};

  ScanOptions real_parts() const {
    ScanOptions options = options_;
    const auto keep_real = [](Expr& x) { x = real_part(x); };
    for (Tapped& entry : options.sequences) keep_real(entry.value);
    for (Tapped& entry : options.outputs_info) keep_real(entry.value);
    std::ranges::for_each(options.non_sequences, keep_real);
    return options;
  }

  ScanOptions all_parts() const {
    ScanOptions options = real_parts();
    const auto imaginary = [](Tapped entry) {
      entry.value = parts_of(entry.value).im;
      return entry;
    };
    for (const Tapped& entry : options_.sequences) {
      if (is_complex(entry.value)) options.sequences.push_back(imaginary(entry));
    }
    for (std::size_t k = 0; k < options_.outputs_info.size(); ++k) {
      if (is_complex_output_[k]) options.outputs_info.push_back(imaginary(options_.outputs_info[k]));
    }
    return options;
  }

  detail::StepResult real_step(const std::vector<Expr>& reals) {
    std::vector<Expr> arguments;
    auto next = reals.begin();
    for (const auto* entries : {&options_.sequences, &options_.outputs_info}) {
      std::vector<std::size_t> complex_places;
      for (const Tapped& entry : *entries) {
        for (std::size_t tap = 0; tap < arguments_of(entry); ++tap) {
          if (is_complex(entry.value)) complex_places.push_back(arguments.size());
          arguments.push_back(*next++);
        }
      }
      for (const std::size_t place : complex_places) {
        arguments[place] = detail::labelled(from_parts(arguments[place], *next++), arguments[place].name());
      }
    }
    arguments.insert(arguments.end(), options_.non_sequences.begin(), options_.non_sequences.end());

    detail::StepResult result = step_.call(arguments);
    std::vector<Expr>& outputs = result.outputs;
    if (options_.outputs_info.empty()) {
      is_complex_output_.clear();
      for (const Expr& x : outputs) is_complex_output_.push_back(is_complex(x));
    } else {
      match_entries(outputs);
    }
    for (std::size_t k = 0; k < is_complex_output_.size(); ++k) {
      if (!is_complex_output_[k]) continue;
      const auto [re, im] = parts_of(as_complex(outputs[k]));
      outputs[k] = re;
      outputs.push_back(im);
    }
    return result;
  }

  /// A literal state becomes complex if the step makes it so, and any other must be what the step makes it.
  void match_entries(const std::vector<Expr>& outputs) {
    if (outputs.size() != options_.outputs_info.size()) {
      fail<Error>(op_, "the step returns {} outputs, but outputs_info has {} entries", outputs.size(),
                  options_.outputs_info.size());
    }
    const std::vector<bool> before = is_complex_output_;
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const Expr& output = outputs[k];
      Expr& initial = options_.outputs_info[k].value;
      if (!output.has_value() || (!is_complex(output) && !is_complex(initial))) continue;
      is_complex_output_[k] = true;
      if (!initial.has_value()) continue;
      if (is_weak(initial)) {
        initial = detail::labelled(as_complex(initial), initial.name());
      } else if (output.dtype() != initial.dtype() && !(is_weak(output) && is_complex(initial))) {
        fail<TypeError>(op_, "output {} starts as {}, but the step makes it {}; cast one of them", k, initial.dtype(),
                        output.dtype());
      }
    }
    if (is_complex_output_ != before) throw TraceAgain();
  }

  std::vector<Expr> joined(std::vector<Expr> reals) const {
    std::size_t next = is_complex_output_.size();
    for (std::size_t k = 0; k < is_complex_output_.size(); ++k) {
      if (is_complex_output_[k]) reals[k] = from_parts(reals[k], reals[next++]);
    }
    reals.resize(is_complex_output_.size());
    return reals;
  }

  std::string_view op_;
  const detail::Step& step_;
  ScanOptions options_;
  std::vector<bool> is_complex_output_;
};

}  // namespace

std::vector<Expr> loop_by_parts(std::string_view op, const detail::Step& step, const ScanOptions& options,
                                const RealLoop& build) {
  return LoopByParts(op, step, options).run(build);
}

}  // namespace abreast::frontend
