#include "intake/job_profiles.hpp"

#include "analysis/profile/timeline_join.hpp"
#include "base/strings/pattern.hpp"
#include "formats/traces/torch_trace.hpp"

namespace gpusleuth {
namespace {

// The Unix time from which a trace counts. Older releases of PyTorch count from 1970, and do not say so.
Nanoseconds find_origin(std::string_view trace) {
  static const Pattern origin(R"("baseTimeNanoseconds": *(\d+))");
  return parse_number<Nanoseconds>(origin.find(trace)[1]).value_or(0);
}

}  // namespace

bool JobProfiles::is_wanted(int64_t start_ms, int64_t end_ms) const {
  return static_cast<double>(start_ms) >= 1000 * since_.value_or(0) &&
         static_cast<double>(end_ms) <= 1000 * until_.value_or(INFINITY);
}

void JobProfiles::add(const StackRecord& record) {
  if (!problem_.empty()) {
    return;
  }
  if (const auto* timeline = std::get_if<CapturedTimeline>(&record)) {
    add_timeline(*timeline);
    return;
  }
  const auto& window = std::get<StackWindow>(record);
  if (const Status added = sums_.add(window, is_wanted(window.start_ms, window.end_ms)); !added) {
    problem_ = added.error().message;
  }
}

void JobProfiles::add_timeline(const CapturedTimeline& timeline) {
  if (!is_wanted(timeline.start_ms, timeline.end_ms)) {
    return;
  }
  std::string source = "the timeline";
  if (timeline.id.number) {
    source += fmt::format(" of rank {}", *timeline.id.number);
  }
  TorchTraceReader reader(std::move(source));
  reader.feed(timeline.trace);
  // A profiler that could not start leaves a trace without events. The report then says that it cannot be judged.
  Profile profile = std::move(reader).finish().value_or(ParsedProfile{{.source = "the timeline"}}).profile;
  profile.rank = timeline.id.number;
  analysis::join_samples(timeline, sums_.table(), find_origin(timeline.trace), profile);
  // A rank that was started again has another process.
  std::erase_if(timelines_, [&](const auto& entry) { return profile.rank && entry.first.number == profile.rank; });
  timelines_[timeline.id] = std::make_shared<const Profile>(std::move(profile));
}

SharedList<Profile> JobProfiles::profiles(const std::string& job) const {
  SharedList<Profile> profiles;
  if (std::optional<Profile> sampled = sums_.profile()) {
    sampled->job = job;
    profiles.push_back(std::make_shared<const Profile>(std::move(*sampled)));
  }
  for (const auto& [id, timeline] : timelines_) {
    profiles.push_back(timeline);
  }
  return profiles;
}

}  // namespace gpusleuth
