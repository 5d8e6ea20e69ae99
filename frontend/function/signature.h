// What a function's arguments must be.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "abreast/tensor.h"
#include "ir/graph.h"

namespace abreast::frontend {

struct Parameter {
  /// Errors begin with `op`, and call it `label`.
  const char* op = "";
  std::string label;
  DType dtype = f64;
  /// The lengths that are fixed.
  std::vector<std::optional<std::int64_t>> sizes;

  /// From a description of the pairs of parts to one of the numbers.
  void make_complex();
  /// Throws if the tensor does not fit. Gives what the program takes, if that is another tensor: a weak scalar in the
  /// parameter's own type, or the pairs of parts of complex numbers.
  std::optional<Tensor> accept(const Tensor& argument) const;
};

class Signature {
 public:
  explicit Signature(std::span<const ir::Value> inputs, const std::set<std::size_t>& complex = {});

  /// Throws unless the arguments fit. Gives nothing if they will do as they are, or else all of them, converted.
  std::vector<Tensor> accept(std::span<const Tensor> arguments) const;

 private:
  /// Two axes that have one Extent.
  struct Tie {
    std::size_t input, axis, first_input, first_axis;
  };

  [[noreturn]] void wrong_count(std::size_t count) const;

  std::vector<Parameter> parameters_;
  std::vector<Tie> ties_;
};

}  // namespace abreast::frontend
