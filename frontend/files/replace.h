#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <string_view>

namespace abreast::frontend {

/// The file is replaced only once all of the new one is written. Errors begin with `op`.
void replace_file(std::string_view op, const std::string& path, const std::function<void(std::ostream&)>& write);

}  // namespace abreast::frontend
