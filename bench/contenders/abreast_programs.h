#pragma once

#include <abreast/abreast.h>

#include <map>
#include <string>
#include <vector>

#include "worker.h"

namespace bench {

struct Program {
  std::vector<abreast::Expr> inputs, outputs;
};
using Programs = std::map<std::string, Program (*)(const Job&)>;

Programs core_programs();
Programs product_programs();
Programs applied_programs();
Programs wide_programs();
Programs long_programs();

abreast::DType dtype_of(const Argument& argument);

/// An input with the type and rank of the job's argument, and symbolic sizes.
abreast::Expr input(const Job& job, std::size_t position, const std::string& name);

}  // namespace bench
