#pragma once

#include <algorithm>

#include "arguments.h"

namespace abreast::python {

using Arguments = nb::typed<nb::iterable, ArrayLike>;

/// Python's Function.
class Callable {
 public:
  Callable(Function function, FunctionOptions options, bool gives_one)
      : function_(std::move(function)), options_(std::move(options)), gives_one_(gives_one) {
    options_.updates.clear();
    options_.givens.clear();
    has_variables_ = !function_.outputs().empty() && !function_.shared_variables().empty();
    for (const Expr& input : function_.inputs()) inputs_.push_back({input.name(), input.dtype()});
  }

  const Function& function() const { return function_; }
  const FunctionOptions& options() const { return options_; }
  bool gives_list() const { return !gives_one_ && !layout_.is_valid(); }
  nb::object layout() const { return layout_.is_valid() ? layout_ : nb::none(); }
  void set_layout(nb::object layout) { layout_ = std::move(layout); }

  template <class Values>
  std::vector<Tensor> convert(const Values& values) const {
    std::vector<Tensor> arguments;
    arguments.reserve(inputs_.size());
    for (const nb::handle value : values) {
      const std::size_t number = arguments.size();
      // The function itself objects to one too many.
      arguments.push_back(number < inputs_.size()
                              ? to_array(
                                    value, inputs_[number].dtype, [this, number] { return label(number); })
                                    .tensor
                              : Tensor());
    }
    return arguments;
  }

  std::vector<Tensor> convert(const nb::args& positional, const nb::kwargs& keywords) const {
    if (!keywords.empty()) return convert(in_order(positional, keywords));
    if (!layout_.is_valid()) return convert(positional);
    return convert(entering_python([&] { return layout_.attr("arguments")(positional); }));
  }

  nb::object operator()(const nb::args& positional, const nb::kwargs& keywords) const {
    std::vector<Tensor> arguments = convert(positional, keywords);
    const bool from_gpu =
        std::ranges::any_of(arguments, [](const Tensor& x) { return x && x.device() != Device::cpu(); });
    // The results are waited for anyway. If that is interrupted before the updates are made, none are.
    const bool waits = !from_gpu && has_variables_;
    const std::vector<Tensor> results = run(std::move(arguments), {.wait = waits ? Wait::always : Wait::if_needed});
    const auto give = [&](const Tensor& result) {
      return from_gpu ? nb::cast(Array{result}) : to_numpy(Array{result});
    };
    return packed(results, give);
  }

  nb::object apply(const nb::args& arguments) const {
    const nb::object leaves = layout_.is_valid() ? entering_python([&] { return layout_.attr("arguments")(arguments); })
                                                 : nb::object(arguments);
    return packed(function_.apply(to_exprs(leaves)), [](const Expr& result) { return nb::cast(result); });
  }

  std::vector<Array> call(const Arguments& arguments, const std::optional<Arguments>& outputs,
                          std::optional<std::uintptr_t> stream) const {
    CallOptions options;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): Python's libraries hand out streams as numbers
    options.stream = reinterpret_cast<void*>(stream.value_or(0));
    for (const nb::handle output : outputs ? nb::object(*outputs) : nb::tuple()) {
      const Label label = [&] { return "function: output " + std::to_string(options.outputs.size()); };
      options.outputs.push_back(to_destination(output, label));
    }
    std::vector<Array> results;
    for (const Tensor& result : run(convert(arguments), options)) {
      // The owner of an output may read it from any stream, without telling us.
      if (outputs && !stream) without_gil([&] { result.wait(); });
      results.push_back({result});
    }
    return results;
  }

  nb::object state() const {
    const nb::object text = nb::cast(without_gil([&] { return to_text(function_); }));
    return nb::make_tuple(text, gives_one_, options_.device, options_.disabled_passes,
                          static_cast<int>(options_.schedule), options_.threads, options_.memory_limit,
                          options_.check_finite, layout());
  }

  static void restore(Callable& self, nb::handle state) {
    const auto text = nb::cast<std::string>(state[0]);
    const FunctionOptions options = {.device = nb::cast<Device>(state[2]),
                                     .disabled_passes = nb::cast<std::vector<std::string>>(state[3]),
                                     .schedule = static_cast<Schedule>(nb::cast<int>(state[4])),
                                     .threads = nb::cast<int>(state[5]),
                                     .memory_limit = nb::cast<std::int64_t>(state[6]),
                                     .check_finite = nb::cast<bool>(state[7])};
    Function function = without_gil([&] { return from_text(text, options); });
    new (&self) Callable(std::move(function), options, nb::cast<bool>(state[1]));
    if (nb::len(state) > 8 && !state[8].is_none()) self.set_layout(state[8]);
  }

 private:
  struct Input {
    std::string name;
    DType dtype;
  };

  /// As one value, a list or a structure.
  template <class Result, class Give>
  nb::object packed(const std::vector<Result>& results, const Give& give) const {
    if (gives_one_) return give(results.front());
    nb::list list;
    for (const Result& result : results) list.append(give(result));
    return layout_.is_valid() ? entering_python([&] { return layout_.attr("results")(list); }) : list;
  }

  std::string label(std::size_t number) const {
    return "function: input " + std::to_string(number) + " (\"" + inputs_[number].name + "\")";
  }

  std::vector<nb::handle> in_order(const nb::args& positional, const nb::kwargs& keywords) const {
    std::vector<nb::handle> values(std::max(positional.size(), inputs_.size()));
    for (std::size_t number = 0; number < positional.size(); ++number) values[number] = positional[number];
    for (const auto [key, value] : keywords) {
      const auto name = nb::cast<std::string>(key);
      if (const auto count = std::ranges::count(inputs_, name, &Input::name); count != 1) {
        throw TypeError("function: it has " + std::string(count == 0 ? "no input" : "several inputs") + " named \"" +
                        name + '"');
      }
      const std::size_t number = std::ranges::find(inputs_, name, &Input::name) - inputs_.begin();
      if (values[number].is_valid()) throw TypeError(label(number) + " was given twice");
      values[number] = value;
    }
    for (std::size_t number = 0; number < values.size(); ++number) {
      if (!values[number].is_valid()) throw TypeError(label(number) + " is missing");
    }
    return values;
  }

  std::vector<Tensor> run(std::vector<Tensor> arguments, const CallOptions& options) const {
    const auto let_go = [&] { std::erase_if(arguments, [](const Tensor& x) { return x.device() != Device::cpu(); }); };
    const auto call = [&] {
      std::vector<Tensor> results = function_.call(arguments, options);
      // Letting go of borrowed GPU memory waits for the kernels, which other threads should not have to.
      let_go();
      return results;
    };
    // Once Ctrl-C has been pressed, that wait is put off.
    return without_gil(call, let_go);
  }

  Function function_;
  FunctionOptions options_;
  bool gives_one_;
  /// And outputs.
  bool has_variables_ = false;
  std::vector<Input> inputs_;
  /// Null, unless it takes or gives structures: see abreast/_functions.py.
  nb::object layout_;
};

}  // namespace abreast::python
