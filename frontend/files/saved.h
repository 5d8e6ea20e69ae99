// A function as text: directives, which to the IR are comments, and then its program in the IR's text form.
//
//   #! shared input 2 value 3     Input 2 is a shared variable, and output 3 is a constant that holds its value.
//   #! update input 2 value 1     Output 1 is that variable's next value.
//   #! accumulate_in_f64
#pragma once

#include <string>
#include <string_view>

#include "abreast/function.h"

namespace abreast::frontend {

std::string to_text(const Function& function);
Function from_text(std::string_view text, FunctionOptions options);

}  // namespace abreast::frontend
