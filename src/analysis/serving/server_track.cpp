#include "analysis/serving/server_track.hpp"

#include <fmt/core.h>

#include "model/reports/analysis.hpp"

namespace gpusleuth {
namespace {

constexpr double kMinute = 60;
constexpr double kCostSeconds = 600;
constexpr double kKeptSeconds = 900;

// SGLang has no series for a counter until it first counts.
double growth(double before, double now) { return now - std::fmax(before, 0); }

bool has_restarted(const ServerScrape& before, const ServerScrape& now) {
  const auto fell = [](double earlier, double later) { return std::fmax(later, 0) < earlier; };
  return fell(before.generated_tokens(), now.generated_tokens()) || fell(before.prompt_tokens, now.prompt_tokens) ||
         fell(before.sum(&EngineScrape::preemptions), now.sum(&EngineScrape::preemptions)) ||
         now.first_token.count < before.first_token.count;
}

void add_amounts(ServerTrack::Totals& sum, const ServerTrack::Totals& more) {
  using Totals = ServerTrack::Totals;
  for (const auto part :
       {&Totals::generated_tokens, &Totals::prompt_tokens, &Totals::preemptions, &Totals::dollars, &Totals::joules}) {
    add_known(sum.*part, more.*part);
  }
}

// Drops the oldest items while the others still cover `seconds`.
template <class Items>
void keep_last(Items& items, double seconds) {
  auto first_kept = items.end();
  double covered = 0;
  while (first_kept != items.begin() && covered < seconds) {
    --first_kept;
    covered += first_kept->seconds;
  }
  items.erase(items.begin(), first_kept);
}

}  // namespace

void ServerTrack::add_scrape(ServerScrape scrape, double time, const std::string& source) {
  double seconds = time - std::exchange(latest_time_, time);
  if (has_restarted(latest_, scrape)) {
    seconds = kUnknown;
  }
  if (seconds > 0) {
    add_step(scrape, seconds);
  }
  // What was seen before a restart or a long silence is not the server's state now.
  if (seconds > 0 && seconds <= kMinute) {
    add_readings(scrape, seconds, source);
  } else {
    engines_.clear();
    steps_.clear();
  }
  pending_ = {};
  latest_ = std::move(scrape);
}

void ServerTrack::add_readings(const ServerScrape& scrape, double seconds, const std::string& source) {
  std::erase_if(engines_, [&](const auto& entry) { return !scrape.engines.contains(entry.first); });
  for (const auto& [name, engine] : scrape.engines) {
    const EngineScrape& before = latest_.engines[name];
    ServerReading reading = engine.to_reading(source);
    reading.seconds = seconds;
    reading.preemptions = std::fmax(growth(before.preemptions, engine.preemptions), 0);
    reading.generated_per_second = growth(before.generated_tokens, engine.generated_tokens) / seconds;
    reading.prompt_per_second = growth(before.prompt_tokens, engine.prompt_tokens) / seconds;
    // An older SGLang counts tokens only for the whole server.
    if (!is_known(reading.prompt_per_second)) {
      reading.prompt_per_second = growth(latest_.prompt_tokens, scrape.prompt_tokens) / seconds;
    }
    if (reading.preemptions > 0) {
      reading.from.text += fmt::format(", {:.0f} interrupted in {:.0f} s", reading.preemptions, seconds);
    }
    std::vector<ServerReading>& readings = engines_[name];
    readings.push_back(std::move(reading));
    keep_last(readings, kKeptSeconds);
  }
}

void ServerTrack::add_step(const ServerScrape& scrape, double seconds) {
  Step step{seconds,
            {growth(latest_.generated_tokens(), scrape.generated_tokens()),
             growth(latest_.prompt_tokens, scrape.prompt_tokens),
             growth(latest_.sum(&EngineScrape::preemptions), scrape.sum(&EngineScrape::preemptions))},
            scrape.first_token,
            scrape.between_tokens()};
  add_amounts(step.amounts, pending_);
  add_amounts(totals_, step.amounts);
  step.first_token.add(latest_.first_token, -1);
  step.next_token.add(latest_.between_tokens(), -1);
  steps_.push_back(std::move(step));
  keep_last(steps_, kCostSeconds);
}

void ServerTrack::add_usage(double dollars, double joules) {
  add_amounts(pending_, {.dollars = dollars, .joules = joules});
}

ServerTrack::Step ServerTrack::sum_of_last(double seconds) const {
  Step sum;
  for (auto step = steps_.rbegin(); step != steps_.rend() && sum.seconds < seconds; ++step) {
    sum.seconds += step->seconds;
    add_amounts(sum.amounts, step->amounts);
    sum.first_token.add(step->first_token);
    sum.next_token.add(step->next_token);
  }
  return sum;
}

ServerLog ServerTrack::to_log() const {
  constexpr double kMillion = 1e6;
  ServerLog log{ServerLog::Origin::live,  latest_.kind, "", latest_.model, latest_.settings, engines_,
                latest_.present_figures()};
  ServerFigures& figures = log.figures;
  const Step minute = sum_of_last(kMinute);
  figures.generated_per_second = minute.amounts.generated_tokens / minute.seconds;
  figures.prompt_per_second = minute.amounts.prompt_tokens / minute.seconds;
  figures.first_token = minute.first_token.sum_up();
  figures.next_token = minute.next_token.sum_up();
  if (const Totals spent = sum_of_last(kCostSeconds).amounts; spent.generated_tokens > 0) {
    figures.dollars_per_million = kMillion * spent.dollars / spent.generated_tokens;
    figures.joules_per_million = kMillion * spent.joules / spent.generated_tokens;
  }
  return log;
}

}  // namespace gpusleuth
