#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/strings/pattern.hpp"
#include "model/jobs/log_signature.hpp"

namespace gpusleuth::joblog {

// The views are into the text that was searched.
struct SignatureMatch {
  const LogSignature* signature = nullptr;
  size_t offset = 0;  // of its phrase
  Match groups;

  // What the group with this letter in the signature's `captures` holds; empty if there is none.
  [[nodiscard]] std::string_view captured(char letter) const;
};

// The first signature of the table that fits. Those that are for exceptions fit only if `is_exception` is set.
// It may be called from any thread.
std::optional<SignatureMatch> match_signature(std::string_view text, bool is_exception);

// The phrases of all signatures that can fit a line that is no exception's.
std::vector<std::string_view> signature_phrases();

}  // namespace gpusleuth::joblog
