#pragma once

#include <string_view>

namespace gpusleuth {

// The release, such as "1.2.0", from CMakeLists.txt. The view is valid for ever.
std::string_view version();

}  // namespace gpusleuth
