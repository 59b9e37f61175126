#include "formats/serving/server_metrics.hpp"

#include <variant>

#include "base/strings/secrets.hpp"
#include "base/text.hpp"
#include "formats/serving/server_settings.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kMostEngines = 256;
constexpr size_t kMostBuckets = 128;
constexpr size_t kLongestName = 200;

struct Series {
  ServerKind kind;
  std::string_view name;  // without the server's prefix
  // An engine's ranks repeat its value, so the largest is kept. The server's own series are summed.
  std::variant<double EngineScrape::*, double ServerScrape::*, LatencyHistogram ServerScrape::*> target;
  std::string_view label{};  // which must have this value
  std::string_view value{};
};

using enum ServerKind;

// clang-format off
constexpr auto kSeries = std::to_array<Series>({
    {vllm,   "num_requests_running",           &EngineScrape::running},
    {vllm,   "num_requests_waiting",           &EngineScrape::waiting},
    {vllm,   "num_requests_waiting_by_reason", &EngineScrape::deferred, "reason", "deferred"},
    {vllm,   "kv_cache_usage_perc",            &EngineScrape::kv_used},
    {vllm,   "gpu_cache_usage_perc",           &EngineScrape::kv_used},
    {vllm,   "num_preemptions_total",          &EngineScrape::preemptions},
    {vllm,   "generation_tokens_total",        &EngineScrape::generated_tokens},
    {vllm,   "prompt_tokens_total",            &EngineScrape::prompt_tokens},
    {vllm,   "prompt_tokens_total",            &ServerScrape::prompt_tokens},
    {vllm,   "request_success_total",          &ServerScrape::finished_requests},
    {vllm,   "time_to_first_token_seconds",    &ServerScrape::first_token},
    {vllm,   "inter_token_latency_seconds",    &ServerScrape::next_token},
    {vllm,   "time_per_output_token_seconds",  &ServerScrape::next_token_by_old_name},
    {sglang, "num_running_reqs",               &EngineScrape::running},
    {sglang, "num_queue_reqs",                 &EngineScrape::waiting},
    {sglang, "token_usage",                    &EngineScrape::kv_used},
    {sglang, "swa_token_usage",                &EngineScrape::kv_used},
    {sglang, "mamba_usage",                    &EngineScrape::kv_used},
    {sglang, "num_retracted_requests_total",   &EngineScrape::preemptions},
    {sglang, "realtime_tokens_total",          &EngineScrape::generated_tokens, "mode", "decode"},
    {sglang, "realtime_tokens_total",          &EngineScrape::prompt_tokens, "mode", "prefill_compute"},
    {sglang, "prompt_tokens_total",            &ServerScrape::prompt_tokens},
    {sglang, "generation_tokens_total",        &ServerScrape::finished_tokens},
    {sglang, "num_requests_total",             &ServerScrape::finished_requests},
    {sglang, "time_to_first_token_seconds",    &ServerScrape::first_token},
    {sglang, "inter_token_latency_seconds",    &ServerScrape::next_token},
    {sglang, "time_per_output_token_seconds",  &ServerScrape::next_token_by_old_name},
});
// clang-format on

std::string_view without_prefix(std::string_view name, ServerKind kind) {
  return name.substr(name_of(kind).size() + 1);
}

bool is_wanted(std::string_view name) {
  const std::optional<ServerKind> kind = server_of_series(name);
  return kind && (name.ends_with("cache_config_info") || std::ranges::any_of(kSeries, [&](const Series& series) {
                    return series.kind == kind && without_prefix(name, *kind).starts_with(series.name);
                  }));
}

void add_to_histogram(std::string_view suffix, const ScrapedSample& sample, LatencyHistogram& histogram) {
  if (suffix == "_count") {
    histogram.count += sample.value;
  } else if (suffix == "_sum") {
    histogram.sum += sample.value;
  } else if (const auto bound = parse_number<double>(sample.labels.first_of("le"));
             suffix == "_bucket" && bound &&
             (histogram.counts.size() < kMostBuckets || histogram.counts.contains(*bound))) {
    histogram.counts[*bound] += sample.value;
  }
}

void add_to_engine(double EngineScrape::* part, const ScrapedSample& sample, ServerScrape& scrape) {
  const std::string name = sample.labels.first_of("engine dp_rank").substr(0, kLongestName);
  if (scrape.engines.size() < kMostEngines || scrape.engines.contains(name)) {
    double& known = scrape.engines[name].*part;
    known = std::fmax(known, sample.value);
  }
}

}  // namespace

std::optional<ServerKind> server_of_series(std::string_view name) {
  // Collectors that allow no colon in a name put an underscore in its place.
  if (name.starts_with("vllm:") || name.starts_with("vllm_")) {
    return vllm;
  }
  if (name.starts_with("sglang:") || name.starts_with("sglang_")) {
    return sglang;
  }
  return std::nullopt;
}

void add_server_sample(const ScrapedSample& sample, ServerScrape& scrape) {
  const std::optional<ServerKind> kind = server_of_series(sample.name);
  if (!kind || sample.value < 0) {
    return;
  }
  const std::string_view name = without_prefix(sample.name, *kind);
  if (name == "cache_config_info") {
    read_server_settings(sample.line, scrape.settings);
  }
  for (const Series& series : kSeries) {
    if (series.kind != kind || !name.starts_with(series.name) || sample.labels.first_of(series.label) != series.value) {
      continue;
    }
    const std::string_view suffix = name.substr(series.name.size());
    if (const auto* histogram = std::get_if<LatencyHistogram ServerScrape::*>(&series.target)) {
      add_to_histogram(suffix, sample, scrape.**histogram);
    } else if (!suffix.empty()) {
      continue;
    } else if (const auto* total = std::get_if<double ServerScrape::*>(&series.target)) {
      add_known(scrape.**total, sample.value);
    } else {
      add_to_engine(std::get<double EngineScrape::*>(series.target), sample, scrape);
    }
    scrape.kind = kind;
    if (scrape.model.empty()) {
      scrape.model = mask_secrets(sample.labels.first_of("model_name").substr(0, kLongestName));
    }
  }
}

ServerScrape parse_server_scrape(std::string_view text) {
  ServerScrape scrape;
  read_scrape(text, is_wanted, [&](const ScrapedSample& sample) { add_server_sample(sample, scrape); });
  return scrape;
}

}  // namespace gpusleuth
