#include "formats/serving/periodic_line.hpp"

#include <cmath>

#include "base/strings/pattern.hpp"
#include "base/text.hpp"

namespace gpusleuth::paste {
namespace {

// Returns the position of the number that follows the label. It is empty if there is none, or if it is negative.
TextSpan figure_after(std::string_view text, std::string_view label) {
  static const Pattern number(R"(^\d*\.?\d+(?:e[-+]?\d+)?)");
  return {text, number.find(trim(cut(text, label).second))[0]};
}

}  // namespace

std::optional<PeriodicLine> PeriodicLine::of(std::string_view text) {
  PeriodicLine line;
  if (contains(cut(text, "KV cache usage: ").second, "%")) {
    line = of_vllm(text);
    if (line.kv_percent_.empty()) {
      return std::nullopt;
    }
  } else if (contains_any(text, "Decode batch|Prefill batch")) {
    line = of_sglang(text);
  }
  if (line.running_.empty() || line.waiting_.empty()) {
    return std::nullopt;
  }
  line.transfers_kv_ = contains_any(text, "#inflight-req|#prealloc-req|#transfer-req|External prefix cache");
  return line;
}

PeriodicLine PeriodicLine::of_vllm(std::string_view text) {
  PeriodicLine line;
  line.server_ = ServerKind::vllm;
  line.running_ = figure_after(text, "Running: ");
  line.waiting_ = figure_after(text, "Waiting: ");
  if (line.waiting_.empty()) {
    line.waiting_ = figure_after(text, "Pending: ");
  }
  line.swapped_ = figure_after(text, "Swapped: ");
  line.deferred_ = figure_after(text, "Deferred: ");
  line.preemptions_ = figure_after(text, "Preemptions: ");
  line.generated_per_second_ = figure_after(text, "generation throughput: ");
  line.prompt_per_second_ = figure_after(text, "prompt throughput: ");
  line.kv_percent_ = figure_after(text, "KV cache usage: ");
  return line;
}

PeriodicLine PeriodicLine::of_sglang(std::string_view text) {
  static const Pattern pool(R"((cpu )?(?:token|mamba) usage: (\d+\.\d+))");
  PeriodicLine line;
  line.server_ = ServerKind::sglang;
  line.running_ = figure_after(text, "#running-req: ");
  line.starting_ = figure_after(text, "#new-seq: ");
  line.waiting_ = figure_after(text, "#queue-req: ");
  line.generated_per_second_ = figure_after(text, "gen throughput (token/s): ");
  for (const Match& match : pool.find_all(text)) {
    // A pool in the host's memory sets no limit.
    if (match[1].empty()) {
      line.pool_shares_.emplace_back(text, match[2]);
    }
  }
  return line;
}

ServerReading PeriodicLine::reading(std::string_view text) const {
  const auto figure = [&](const TextSpan& span, double if_absent = kUnknown) {
    if (span.empty()) {
      return if_absent;
    }
    return parse_number<double>(span.in(text)).value_or(if_absent);
  };
  ServerReading reading{.running = figure(running_) + figure(starting_, 0),
                        .waiting = figure(waiting_) + figure(swapped_, 0) - figure(deferred_, 0),
                        .kv_used = figure(kv_percent_) / 100,
                        .preemptions = figure(preemptions_, 0),
                        .generated_per_second = figure(generated_per_second_),
                        .prompt_per_second = figure(prompt_per_second_)};
  // The fullest pool is the limit.
  for (const TextSpan& share : pool_shares_) {
    reading.kv_used = std::fmax(reading.kv_used, figure(share));
  }
  return reading;
}

}  // namespace gpusleuth::paste
