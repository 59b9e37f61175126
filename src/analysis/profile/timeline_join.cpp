#include "analysis/profile/timeline_join.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace gpusleuth::analysis {
namespace {

// From the first of the trace's events to the last.
std::pair<Nanoseconds, Nanoseconds> extent_of(const Profile& profile) {
  Nanoseconds first = INT64_MAX;
  Nanoseconds last = 0;
  const auto include = [&](const auto& intervals) {
    for (const auto& interval : intervals) {
      first = std::min(first, interval.start);
      last = std::max(last, interval.end);
    }
  };
  std::ranges::for_each(profile.gpus, include, &GpuTimeline::activities);
  std::ranges::for_each(profile.threads, include, &HostThread::spans);
  return {first, last};
}

// Turns stacks into spans. A frame's span lasts for as long as the samples keep showing it.
class SpanMaker {
 public:
  SpanMaker(const StackTable& table, Profile& profile) : table_(table), profile_(profile) {}

  // The stretches come in order, without gaps.
  void add(StackId stack, Nanoseconds start, Nanoseconds end) {
    std::vector<StackId> path;
    for (; stack != kNoStack; stack = table_.stacks[stack].caller) {
      path.push_back(stack);
    }
    std::ranges::reverse(path);
    const auto common = std::ranges::mismatch(open_, path, {}, &Open::stack);
    open_.erase(common.in1, open_.end());
    for (const StackId next : std::span(common.in2, path.end())) {
      open_.push_back({next, thread_.spans.size()});
      thread_.spans.push_back({start, end, name_of(table_.stacks[next].name)});
    }
    for (const Open& open : open_) {
      thread_.spans[open.span].end = end;
    }
  }

  void finish() && {
    if (!thread_.spans.empty()) {
      profile_.threads.insert(profile_.threads.begin(), std::move(thread_));
      profile_.has_exact_lines = true;
    }
  }

 private:
  struct Open {
    StackId stack;
    size_t span;
  };

  NameId name_of(NameId in_table) {
    const auto [entry, is_new] = names_.try_emplace(in_table, static_cast<NameId>(profile_.names.size()));
    if (is_new) {
      profile_.names.push_back(table_.names[in_table]);
    }
    return entry->second;
  }

  const StackTable& table_;
  Profile& profile_;
  HostThread thread_{.is_sampled = true};
  std::vector<Open> open_;
  std::map<NameId, NameId> names_;
};

}  // namespace

void join_samples(const CapturedTimeline& timeline, const StackTable& table, Nanoseconds origin, Profile& profile) {
  const auto [first, last] = extent_of(profile);
  const std::vector<CapturedTimeline::Sample>& samples = timeline.samples;
  SpanMaker spans(table, profile);
  // A sample stands for the time that is nearer to it than to any other.
  for (size_t at = 0; at < samples.size(); ++at) {
    const auto halfway_to = [&](size_t other) { return std::midpoint(samples[at].time, samples[other].time) - origin; };
    const Nanoseconds start = std::max(first, halfway_to(std::max<size_t>(at, 1) - 1));
    const Nanoseconds end = std::min(last, halfway_to(std::min(at + 1, samples.size() - 1)));
    if (start < end && samples[at].stack < table.stacks.size()) {
      spans.add(samples[at].stack, start, end);
    }
  }
  std::move(spans).finish();
}

}  // namespace gpusleuth::analysis
