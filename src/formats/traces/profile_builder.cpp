#include "formats/traces/profile_builder.hpp"

#include <algorithm>
#include <limits>

#include "base/strings/secrets.hpp"
#include "base/text.hpp"
#include "formats/joblog/line_origin.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kMostNames = 1'000'000;
constexpr size_t kMostNameBytes = size_t{128} << 20U;
constexpr size_t kMostGpusInProfile = 1024;
constexpr size_t kMostThreads = 65536;
// The year 2116 by the real-time clock. The sum of two times still fits.
constexpr Nanoseconds kLatestTime = INT64_MAX / 2;

template <class Count>
Count product_up_to_most(const Dimensions& sizes) {
  const double product = sizes[0] * sizes[1] * sizes[2];
  if (product >= 1) {
    return static_cast<Count>(std::min<double>(product, std::numeric_limits<Count>::max()));
  }
  return 0;
}

// One damaged digit in a time would make the GPU look idle for days. Returns how many it has dropped from the
// activities, which are sorted by their start.
size_t drop_strays(std::vector<GpuActivity>& activities) {
  constexpr Nanoseconds kHour = Nanoseconds{3600} * 1'000'000'000;
  const size_t outer = (activities.size() / 100) + 1;
  if (activities.size() <= 2 * outer) {
    return 0;
  }
  const Nanoseconds earliest = activities[outer].start - kHour;
  const Nanoseconds latest = activities[activities.size() - 1 - outer].start + kHour;
  return std::erase_if(activities, [&](const GpuActivity& one) { return one.start < earliest || one.end > latest; });
}

}  // namespace

uint16_t count_blocks(const Dimensions& grid) { return product_up_to_most<uint16_t>(grid); }

uint8_t count_threads(const Dimensions& block) { return product_up_to_most<uint8_t>(block); }

NameId ProfileBuilder::name(ProfileName::Kind kind, std::string_view text) {
  text = text.substr(0, kLongestName);
  key_.assign(1, static_cast<char>(kind)).append(text);
  const auto [entry, is_new] = ids_.try_emplace(key_, static_cast<NameId>(profile_.names.size()));
  if (is_new) {
    // A kernel's name comes from the compiler, and holds no secret.
    if (kind == ProfileName::Kind::gpu_work) {
      profile_.names.push_back({kind, std::string(text)});
    } else {
      profile_.names.push_back({kind, mask_secrets(text)});
    }
    name_bytes_ += text.size();
  }
  return entry->second;
}

// Returns the limit in words, or "" if none is reached.
std::string_view ProfileBuilder::exceeded_limit() const {
  if (events_ >= kMostEvents) {
    return "50 million events";
  }
  if (ids_.size() > kMostNames) {
    return "a million different names";
  }
  if (name_bytes_ > kMostNameBytes) {
    return "128 MiB of names";
  }
  if (gpus_.size() > kMostGpusInProfile) {
    return "1024 GPUs";
  }
  if (threads_.size() > kMostThreads) {
    return "65536 threads";
  }
  return "";
}

bool ProfileBuilder::accepts(Nanoseconds start, Nanoseconds end) {
  if (start < 0 || end < start || end > kLatestTime) {
    ++impossible_events_;
    return false;
  }
  if (is_full()) {
    return false;
  }
  ++events_;
  return true;
}

void ProfileBuilder::add(unsigned gpu, const GpuActivity& activity) {
  // CUPTI gives zeros for the times of a kernel that it could not measure.
  if (activity.start == 0 && activity.end == 0) {
    ++impossible_events_;
  } else if (accepts(activity.start, activity.end)) {
    gpus_[gpu].activities.push_back(activity);
  }
}

void ProfileBuilder::add(uint32_t process, uint64_t thread, const HostSpan& span) {
  if (accepts(span.start, span.end)) {
    threads_[{process, thread}].spans.push_back(span);
  }
}

void ProfileBuilder::describe_gpu(unsigned index, std::string_view model, unsigned multiprocessors,
                                  unsigned compute_major) {
  if (!is_full()) {
    GpuTimeline& gpu = gpus_[index];
    gpu.model = model.substr(0, kLongestName);
    gpu.multiprocessors = multiprocessors;
    gpu.compute_major = compute_major;
  }
}

void ProfileBuilder::note_loss(std::string note) {
  profile_.is_partial = true;
  notes_.push_back(std::move(note));
}

ParsedProfile ProfileBuilder::finish() && {
  if (is_full()) {
    note_loss(fmt::format("it has more than {}, so the rest of it is not read; trace fewer steps", exceeded_limit()));
  }
  // A few are usual: ranges that were still open when the profiler stopped.
  if (impossible_events_ > events_ / 100) {
    note_loss(fmt::format("{} had impossible times", counted(static_cast<double>(impossible_events_), "event")));
  }
  size_t strays = 0;
  for (auto& [index, gpu] : gpus_) {
    std::ranges::sort(gpu.activities, {}, &GpuActivity::start);
    strays += drop_strays(gpu.activities);
    if (!gpu.activities.empty()) {
      gpu.index = index;
      profile_.gpus.push_back(std::move(gpu));
    }
  }
  if (strays > 0) {
    note_loss(fmt::format("{} of a GPU lay more than an hour from the rest, and had to be left out",
                          counted(static_cast<double>(strays), "event")));
  }
  // Nsight Systems and older profilers do not record the rank, so it is taken from the file's name. That name must say
  // "rank", since "worker-3" may be a host.
  if (!profile_.rank && profile_.gpus.size() <= 1 && contains(lower_case(profile_.source), "rank")) {
    profile_.rank = joblog::rank_in_path(profile_.source);
  }
  for (auto& [key, thread] : threads_) {
    thread.process = key.first;
    std::ranges::stable_sort(thread.spans, {}, [](const HostSpan& span) { return std::pair(span.start, -span.end); });
    profile_.threads.push_back(std::move(thread));
  }
  return {std::move(profile_), std::move(notes_)};
}

}  // namespace gpusleuth
