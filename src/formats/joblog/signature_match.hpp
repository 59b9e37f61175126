#pragma once

// Matches a line against the table in model/jobs/log_signatures.inc. These functions may be called from any thread.

#include <optional>
#include <string_view>
#include <vector>

#include "base/strings/pattern.hpp"
#include "model/jobs/log_signature.hpp"

namespace gpusleuth::joblog {

struct SignatureMatch {
  const LogSignature* signature = nullptr;
  size_t offset = 0;  // of the signature's phrase in the text
  Match groups;       // of the signature's pattern, if it has one; they are views into the text

  // Returns the group that has this letter in the signature's `captures`, or an empty text if none has.
  [[nodiscard]] std::string_view captured(char letter) const;
};

// Returns the first signature of the table that fits. One with the role `exception` fits only if `is_exception` is set.
std::optional<SignatureMatch> match_signature(std::string_view text, bool is_exception);

// Whether match_signature(text, false) could give another result for a text that differs only in its digits, as it does
// for "exit code 0" and "exit code 1".
bool signature_depends_on_digits(std::string_view text);

// The phrases of all signatures that can fit a line that is not an exception's.
std::vector<std::string_view> signature_phrases();

}  // namespace gpusleuth::joblog
