// Derivatives that the user gave.
//
// A rule is traced once, when its op is built, and lies in the graph among the operands of an op::Rules. So it is
// copied, saved and loaded with its values. It is written in terms of *formals*: the results of a second op::Rules,
// with no rule, which stand for the op's results, its arguments' tangents and its results' cotangents. To apply the
// rule is to replace them.
#pragma once

#include <span>

#include "frontend/grad/common.h"

namespace abreast::autodiff {

struct Formals {
  /// New ones, for an op with these values and arguments.
  static Formals make(const Values& values, const Values& arguments);

  Values results, tangents, cotangents;
};

/// `tangents` and `cotangents` are what the rules gave. Either may be empty.
Values with_rules(const Values& values, const Values& arguments, const Formals& formals, const Values& tangents,
                  const Values& cotangents, const std::string& name);
/// The values, through which a derivative is an error.
Values with_no_rule(const Values& values, const std::string& name);

/// The operands of an op::Rules by which a derivative can reach it: its values, and then its arguments.
std::span<const Value> ruled_sources(const Node& node);

/// The tangent of each result, from that of each source. Empty ones are zeros.
Values push_by_rule(const NodePtr& node, const Values& tangents);
/// The cotangent of each active source, from that of each result. Empty ones are zeros.
Values pull_by_rule(const NodePtr& node, const Values& cotangents, const Activity& activity);

}  // namespace abreast::autodiff
