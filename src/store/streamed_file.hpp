#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace gpusleuth {

// Creates or overwrites a file, with the pieces that `produce` hands to its argument, so that the whole is never in
// memory. It is gzip if the name ends in .gz. After a failure the file may hold a part.
Status write_streamed_file(const std::string& path,
                           const std::function<void(const std::function<void(std::string_view)>&)>& produce);

}  // namespace gpusleuth
