// What an Expr points at.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "abreast/expr.h"
#include "ir/build.h"

namespace abreast::frontend {
struct Selection;
}

namespace abreast::detail {

struct ExprData {
  ir::Value value;
  bool weak = false;
  std::string name = {};
  /// The part of a tensor that this is, if it comes straight from indexing.
  std::shared_ptr<const frontend::Selection> selection = nullptr;
  /// If it is complex, `value` is its real part and this its imaginary one, of the same type and weakness.
  Expr imaginary = {};
};

struct ExprAccess {
  static const ExprData& data(const Expr& x);
  static Expr make(ExprData data) {
    data.value = ir::hold(data.value);  // it may become the variable of a derivative
    Expr x;
    x.data_ = std::make_shared<const ExprData>(std::move(data));
    return x;
  }
};

}  // namespace abreast::detail
