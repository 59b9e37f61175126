#include "formats/cluster/squeue_accounts.hpp"

#include "base/strings/pattern.hpp"
#include "base/strings/unicode.hpp"
#include "base/text.hpp"

namespace gpusleuth {

bool is_slurm_job_id(std::string_view text) {
  static const Pattern id(R"(^(?:\d{1,10}(?:[_+]\d{1,10})?|s[0-9A-Z]{13})$)");
  return !text.empty() && id.find(text).found;
}

std::optional<std::string> parse_squeue_account(std::string_view output, std::string_view job) {
  constexpr size_t kLongestName = 256;
  std::optional<std::string> found;
  for (const std::string_view line : split_lines(output)) {
    const auto [mark, rest] = cut(line, "|");
    const auto [id, account] = cut(rest, "|");
    if (mark == cut(kSqueueAccountFormat, "|").first && (!found || id == job)) {
      if (trim(account) == "(null)") {
        found = "";
      } else {
        found = printable(trim(account).substr(0, kLongestName));
      }
    }
  }
  return found;
}

}  // namespace gpusleuth
