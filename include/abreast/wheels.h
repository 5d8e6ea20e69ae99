// For the Python package alone.
#pragma once

#include <string>
#include <vector>

namespace abreast::detail {

/// Names the folders, such as site-packages, in which NVIDIA's wheels may be installed. Call it before any use of a
/// GPU.
void look_for_wheels_in(std::vector<std::string> folders);

}  // namespace abreast::detail
