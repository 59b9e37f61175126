#pragma once

// How functions report failure. They return a Result<T> or a Status; exceptions from libraries are caught where
// the library is called.
//
//   Result<int> parse_port(std::string_view text) {
//     ...
//     return fail("'{}' is not a port", text);
//   }
//
//   const Result<int> port = parse_port(text);
//   if (!port) {
//     return fail_at("--address", port.error());
//   }

#include <fmt/core.h>
#include <tl/expected.hpp>

#include <string>
#include <string_view>
#include <utility>

namespace gpusleuth {

struct Error {
  // For the user. It starts in lower case and has no final stop, so that callers can put a place before it.
  std::string message;
  // An errno value by which callers can tell causes apart, or 0 if there is none.
  int code = 0;
};

// Holds either a T or an Error. Test it as a bool before using `*result` or `result.error()`.
template <class T>
using Result = tl::expected<T, Error>;
// The result of a function that returns no value. `return {};` means success.
using Status = Result<void>;

// What the fail functions return. It converts to any Result.
using Failure = tl::unexpected<Error>;

// Makes an error from a format string, with the code 0.
template <class... Args>
[[nodiscard]] Failure fail(fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{fmt::format(format, std::forward<Args>(args)...)});
}

// Passes an error on unchanged, to a Result of any type.
[[nodiscard]] inline Failure fail(Error error) { return Failure(std::move(error)); }

// Passes an error on with a place, such as "counters.csv:12", before its message. The code is kept.
[[nodiscard]] Failure fail_at(std::string_view place, const Error& error);

// Makes an error such as "WHAT: No such file or directory" from an errno value, which becomes its code.
[[nodiscard]] Failure fail_system(std::string_view what, int code);

}  // namespace gpusleuth
