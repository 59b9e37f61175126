#pragma once

#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace gpusleuth {

// Makes one unary gRPC call with an empty request, over a new connection to a Unix socket, and returns the encoded
// reply. It fails for a gRPC status other than OK, and with the code EFBIG for a reply of more than 16 MiB.
Result<std::string> call_grpc(const std::string& socket, std::string_view method, Duration timeout);

}  // namespace gpusleuth
