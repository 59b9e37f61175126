#pragma once

#include <string>
#include <string_view>

// Text from outside is masked where it comes in, so that no report, page, stream or stored file can hold a secret.
namespace gpusleuth {

// Puts *** in place of each token of a well-known shape, password in a URL, Authorization header, and value of a flag
// or variable that is named like a token, key, secret or password. All else stays as it is, line ends and quotes too.
std::string mask_secrets(std::string_view text);

// Whether mask_secrets() would find anything. It makes no copy.
bool holds_secret(std::string_view text);

}  // namespace gpusleuth
