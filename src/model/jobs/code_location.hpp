#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gpusleuth {

// One frame of a Python stack or traceback.
struct CodeLocation {
  std::string file;
  unsigned line = 0;  // from 1; 0 if it is not known
  std::string function;

  bool operator==(const CodeLocation&) const = default;

  // "train.py:88 in step".
  [[nodiscard]] std::string to_text() const;
};

// False for a file of the standard library or of an installed package, and for generated code such as <string>.
bool is_user_code(std::string_view file);

// `frames` begins with the innermost. Absent if none of them is in the user's own code.
std::optional<CodeLocation> innermost_user_frame(std::span<const CodeLocation> frames);

}  // namespace gpusleuth
