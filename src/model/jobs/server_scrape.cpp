#include "model/jobs/server_scrape.hpp"

#include "model/reports/analysis.hpp"

namespace gpusleuth {
namespace {

double percentile(const LatencyHistogram& histogram, double share) {
  const double wanted = share * histogram.count;
  double lower_bound = 0;
  double below = 0;
  for (const auto& [bound, count] : histogram.counts) {
    if (count >= wanted && count > below) {
      return lower_bound + ((bound - lower_bound) * (wanted - below) / (count - below));
    }
    lower_bound = bound;
    below = count;
  }
  // It lies beyond the last bound.
  if (histogram.counts.empty()) {
    return kUnknown;
  }
  return lower_bound;
}

}  // namespace

void LatencyHistogram::add(const LatencyHistogram& other, double factor) {
  for (const auto& [bound, more] : other.counts) {
    counts[bound] += factor * more;
  }
  count += factor * other.count;
  sum += factor * other.sum;
}

Latency LatencyHistogram::sum_up() const {
  if (count <= 0) {
    return {};
  }
  return {sum / count, percentile(*this, 0.5), percentile(*this, 0.95)};
}

ServerReading EngineScrape::to_reading(std::string source) const {
  ServerReading reading{.running = running, .waiting = waiting, .kv_used = kv_used};
  if (deferred > 0) {
    reading.waiting = std::max(waiting - deferred, 0.0);
  }
  reading.from = {std::move(source), 0, describe_figures({running, reading.waiting, kv_used})};
  return reading;
}

double ServerScrape::sum(double EngineScrape::* part) const {
  double all = kUnknown;
  for (const auto& [name, engine] : engines) {
    add_known(all, engine.*part);
  }
  return all;
}

double ServerScrape::generated_tokens() const {
  const double as_they_come = sum(&EngineScrape::generated_tokens);
  if (is_known(as_they_come)) {
    return as_they_come;
  }
  return finished_tokens;
}

const LatencyHistogram& ServerScrape::between_tokens() const {
  if (next_token.counts.empty()) {
    return next_token_by_old_name;
  }
  return next_token;
}

ServerFigures ServerScrape::present_figures() const {
  ServerFigures figures{sum(&EngineScrape::running), sum(&EngineScrape::waiting)};
  for (const auto& [name, engine] : engines) {
    figures.kv_used = std::fmax(figures.kv_used, engine.kv_used);
  }
  return figures;
}

}  // namespace gpusleuth
