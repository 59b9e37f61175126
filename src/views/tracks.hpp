#pragma once

// How the profiles of a job are arranged, in the report's timeline and in the exports alike.

#include <array>
#include <memory>
#include <span>

#include "analysis/profile/host_view.hpp"

namespace gpusleuth::views {

using Profiles = std::span<const std::shared_ptr<const Profile>>;

// A span of time. A default one is empty, and takes on the first that it includes.
struct Interval {
  Nanoseconds start = INT64_MAX;
  Nanoseconds end = 0;

  [[nodiscard]] Nanoseconds length() const { return std::max<Nanoseconds>(end - start, 0); }

  // Grows to hold the other one too.
  void include(Interval other) {
    start = std::min(start, other.start);
    end = std::max(end, other.end);
  }
};

// From the first event's start to the last end. Its length is 0 if there is no event.
Interval extent_of(const GpuTimeline& gpu);
Interval extent_of(const HostThread& thread);
Interval extent_of(const Profile& profile);

// The profiles of a job on one clock, which starts at 0.
struct Alignment {
  struct Part {
    const Profile* profile = nullptr;
    Nanoseconds origin = 0;  // the time in the profile that becomes 0
    std::string title;       // "rank 3", or the file's name
  };

  std::vector<Part> parts;    // by rank
  bool shares_clock = false;  // else they do not overlap in time, and each starts at 0
};

// Puts the profiles on one clock, and leaves out those without events. The result points into them.
Alignment align(Profiles profiles);

// The kinds of activity that get tracks of their own.
enum class GpuWork : uint8_t { compute, collective, copy };
inline constexpr auto kGpuWorkNames = std::to_array<std::string_view>({"compute", "collectives", "copies"});

GpuWork work_of(const analysis::HostView& host, const GpuActivity& activity);

// Returns for each activity its row among those of the same GpuWork: the first in which it overlaps no other.
std::vector<uint32_t> rows_of(const analysis::HostView& host, const GpuTimeline& gpu);

// When the GPU computes, in rising order and without overlaps.
std::vector<Interval> computing_times(const analysis::HostView& host, const GpuTimeline& gpu);

// The sampled stacks of a main thread are a thread of their own, beside that thread's operations.
enum class ThreadRole : uint8_t { sampled, main, autograd, other };
inline constexpr auto kThreadRoleNames =
    std::to_array<std::string_view>({"sampled stacks", "main thread", "autograd thread", "other thread"});

// `thread` is an index into Profile::threads.
ThreadRole role_of(const analysis::HostView& host, size_t thread);

}  // namespace gpusleuth::views
