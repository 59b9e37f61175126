#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/strings/shape_cache.hpp"
#include "model/jobs/server_log.hpp"

namespace gpusleuth::paste {

// Where the figures stand in the line with which vLLM or SGLang reports its queue and its KV cache, every few seconds
// or steps. It holds for every line that differs only in its digits. See shape_cache.hpp.
class PeriodicLine {
 public:
  // Returns nothing if the text is another line, or is cut off before its figures.
  static std::optional<PeriodicLine> of(std::string_view text);

  [[nodiscard]] ServerKind server() const { return server_; }

  // Whether the line shows that the server hands KV caches to other servers.
  [[nodiscard]] bool transfers_kv() const { return transfers_kv_; }

  // `text` must have the shape of the text that this was made from. `seconds` and `from` are left empty.
  [[nodiscard]] ServerReading reading(std::string_view text) const;

 private:
  static PeriodicLine of_vllm(std::string_view text);
  static PeriodicLine of_sglang(std::string_view text);

  ServerKind server_{};
  bool transfers_kv_ = false;

  // Each is empty if the line lacks that figure.
  TextSpan running_;
  TextSpan starting_;  // SGLang counts the requests that a batch starts apart from those that already run
  TextSpan waiting_;
  TextSpan swapped_;
  TextSpan deferred_;  // of the waiting ones
  TextSpan preemptions_;
  TextSpan generated_per_second_;
  TextSpan prompt_per_second_;
  TextSpan kv_percent_;
  std::vector<TextSpan> pool_shares_;  // a hybrid model has several pools
};

}  // namespace gpusleuth::paste
