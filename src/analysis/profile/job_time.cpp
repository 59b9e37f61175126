#include "analysis/profile/job_time.hpp"

#include "base/text.hpp"

namespace gpusleuth::analysis {

JobTime::JobTime(std::vector<TimeAccount> all) : accounts(std::move(all)) {
  for (const TimeAccount& account : accounts) {
    seconds += account.seconds;
    for (const auto& [id, loss] : account.losses) {
      losses[id].add(loss);
    }
  }
}

double JobTime::share(const std::function<double(const TimeAccount&)>& seconds_of) const {
  double sum = 0;
  for (const TimeAccount& account : accounts) {
    sum += seconds_of(account);
  }
  return sum / seconds;
}

double JobTime::share(KernelClass kind) const {
  return share([kind](const TimeAccount& account) { return account.of_class(kind); });
}

double JobTime::share(FindingId id) const {
  const auto loss = losses.find(id);
  if (loss == losses.end()) {
    return 0;
  }
  return loss->second.seconds / seconds;
}

std::string format_frame(std::string_view name) {
  std::optional<CodeLocation> frame = parse_frame(name);
  if (!frame) {
    return std::string(name);
  }
  if (const std::string_view inside = cut(frame->file, "-packages/").second; !inside.empty()) {
    frame->file = std::string(inside);
  }
  return frame->to_text();
}

std::string as_percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

const SecondsByName::value_type* largest_named(const SecondsByName& names) {
  const SecondsByName::value_type* largest = nullptr;
  for (const auto& entry : names) {
    if (!entry.first.empty() && (largest == nullptr || entry.second > largest->second)) {
      largest = &entry;
    }
  }
  return largest;
}

}  // namespace gpusleuth::analysis
