#include "views/tracks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <queue>

namespace gpusleuth::views {
namespace {

template <class Event>
Interval extent_of_events(const std::vector<Event>& events) {
  Interval extent;
  for (const Event& event : events) {
    extent.include({event.start, event.end});
  }
  return extent;
}

std::string title_of(const Profile& profile) {
  if (profile.rank) {
    return fmt::format("rank {}", *profile.rank);
  }
  return profile.source.substr(profile.source.rfind('/') + 1);
}

// By its first operation, since without a GPU the main thread runs the backward pass too, but does not begin with it.
// Any thread that runs the program's operations gets `main`, and one without operations `other`.
ThreadRole role_by_operations(const Profile& profile, const HostThread& thread) {
  const auto first = std::ranges::find(thread.spans, ProfileName::Kind::operation,
                                       [&](const HostSpan& span) { return profile.names[span.name].kind; });
  if (first == thread.spans.end()) {
    return ThreadRole::other;
  }
  if (profile.names[first->name].text.starts_with("autograd::engine")) {
    return ThreadRole::autograd;
  }
  return ThreadRole::main;
}

// Hands out rows to activities that come in the order of their start.
class RowFinder {
 public:
  uint32_t row_for(const GpuActivity& activity) {
    for (; !used_.empty() && used_.top().first <= activity.start; used_.pop()) {
      free_.push(used_.top().second);
    }
    if (free_.empty()) {
      free_.push(static_cast<uint32_t>(used_.size()));
    }
    const uint32_t row = free_.top();
    free_.pop();
    used_.emplace(activity.end, row);
    return row;
  }

 private:
  template <class T>
  using LowestFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

  LowestFirst<std::pair<Nanoseconds, uint32_t>> used_;  // until when, and the row
  LowestFirst<uint32_t> free_;
};

}  // namespace

Interval extent_of(const GpuTimeline& gpu) { return extent_of_events(gpu.activities); }

Interval extent_of(const HostThread& thread) { return extent_of_events(thread.spans); }

Interval extent_of(const Profile& profile) {
  Interval extent;
  for (const GpuTimeline& gpu : profile.gpus) {
    extent.include(extent_of(gpu));
  }
  for (const HostThread& thread : profile.threads) {
    extent.include(extent_of(thread));
  }
  return extent;
}

Alignment align(Profiles profiles) {
  Alignment alignment;
  Interval all;
  Interval common{0, INT64_MAX};
  for (const auto& profile : profiles) {
    if (const Interval extent = extent_of(*profile); extent.length() > 0) {
      alignment.parts.push_back({profile.get(), extent.start, title_of(*profile)});
      all.include(extent);
      common = {std::max(common.start, extent.start), std::min(common.end, extent.end)};
    }
  }
  alignment.shares_clock = common.length() > 0;
  if (alignment.shares_clock) {
    for (Alignment::Part& part : alignment.parts) {
      part.origin = all.start;
    }
  }
  std::ranges::stable_sort(alignment.parts, {}, [](const Alignment::Part& part) { return part.profile->rank; });
  return alignment;
}

GpuWork work_of(const analysis::HostView& host, const GpuActivity& activity) {
  if (activity.kind > GpuActivity::Kind::memset) {
    return GpuWork::copy;
  }
  if (host.meaning(activity.name).kernel_class == analysis::KernelClass::collective) {
    return GpuWork::collective;
  }
  return GpuWork::compute;
}

std::vector<uint32_t> rows_of(const analysis::HostView& host, const GpuTimeline& gpu) {
  std::array<RowFinder, kGpuWorkNames.size()> finders;
  std::vector<uint32_t> rows;
  rows.reserve(gpu.activities.size());
  for (const GpuActivity& activity : gpu.activities) {
    rows.push_back(finders.at(static_cast<size_t>(work_of(host, activity))).row_for(activity));
  }
  return rows;
}

std::vector<Interval> computing_times(const analysis::HostView& host, const GpuTimeline& gpu) {
  std::vector<Interval> times;
  for (const GpuActivity& activity : gpu.activities) {
    if (work_of(host, activity) != GpuWork::compute) {
      continue;
    }
    if (times.empty() || times.back().end < activity.start) {
      times.emplace_back();
    }
    times.back().include({activity.start, activity.end});
  }
  return times;
}

ThreadRole role_of(const analysis::HostView& host, size_t thread) {
  const Profile& profile = host.profile();
  const HostThread& own = profile.threads[thread];
  if (own.is_sampled) {
    return ThreadRole::sampled;
  }
  const size_t main = host.main_thread(own.process).value_or(thread);
  if (main == thread) {
    return ThreadRole::main;
  }
  if (const ThreadRole role = role_by_operations(profile, own); role != ThreadRole::main) {
    return role;
  }
  const auto is_busier = [&](const HostThread& other) {
    return other.process == own.process && other.spans.size() > own.spans.size() &&
           role_by_operations(profile, other) == ThreadRole::main;
  };
  if (profile.threads[main].is_sampled && std::ranges::none_of(profile.threads, is_busier)) {
    return ThreadRole::main;
  }
  return ThreadRole::other;
}

}  // namespace gpusleuth::views
