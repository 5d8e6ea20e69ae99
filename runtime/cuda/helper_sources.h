// The CUDA text of the helper kernels.
//
// Each is a body that runs once for every `i` below a count. T is the element type and I an i64.
// An item is one matrix of a batch, and has failed if its entry in `failed` is not zero.
#pragma once

#include <string_view>

namespace abreast::runtime::cuda::sources {

struct Source {
  /// Buffers, then scalars.
  std::string_view parameters;
  std::string_view body;
  /// What the body calls, beyond the few functions that helper_kernels.cpp gives to all.
  std::string_view functions = {};
};

// layout_sources.cpp: moving items into and out of the libraries' layouts, and marking those that fail.
extern const Source copy, pointers, flag_diagonal, flag_non_finite, symmetrise, rows, permuted_identity, form_q,
    fix_signs, find_exponent, normalise, finish_svd;

// elimination_sources.cpp: the parts of LU and of triangular solves that the libraries do slowly, or not at all.
extern const Source factor_panel, beside_panel, boost_columns, restore_columns, substitute;

}  // namespace abreast::runtime::cuda::sources
