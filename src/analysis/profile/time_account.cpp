#include "analysis/profile/time_account.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/profile/host_view.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;
using Work = GpuActivity::Kind;

constexpr unsigned kWarpThreads = 32;
constexpr Nanoseconds kMicrosecond = 1000;
// Python gets from one launch to the next in far less, even under the profiler.
constexpr Nanoseconds kLongGap = 2000 * kMicrosecond;
// A wait empties the GPU's queue, and the host needs about this long to get ahead again.
constexpr Nanoseconds kAfterWait = 500 * kMicrosecond;

double in_seconds(Nanoseconds time) { return static_cast<double>(time) / 1e9; }

// Fills one account. It finds the gaps in a GPU's work, and puts each down to what the host was doing before it
// launched the work that ends the gap.
class Accountant {
 public:
  explicit Accountant(const HostView& host) : host_(host) {
    account_.profile = &host.profile();
    account_.rank = host.profile().rank;
  }

  TimeAccount of_gpu(const GpuTimeline& gpu) && {
    account_.gpu = &gpu;
    count_steps();
    class_kernels(gpu);
    account_.has_blocking_launches = has_blocking_launches(gpu);
    // One wait a step is how a healthy job reads its loss, and each copy of an input adds another.
    account_.waits = host_.wait_ends(gpu.activities.front().process).size();
    if (account_.steps > 0) {
      account_.waits_often = account_.waits >= 8 * account_.steps;
    } else {
      account_.waits_often = account_.waits >= std::max<size_t>(16, gpu.activities.size() / 100);
    }
    split_time(gpu);
    scale_classes();
    return finish();
  }

  // The host's operations take the place of kernels, unless they belong to a phase such as loading.
  TimeAccount of_thread(size_t thread) && {
    count_steps();
    Nanoseconds first = INT64_MAX;
    Nanoseconds last = 0;
    for (const HostSpan& span : host_.profile().threads[thread].spans) {
      if (host_.profile().names[span.name].kind != ProfileName::Kind::python) {
        first = std::min(first, span.start);
        last = std::max(last, span.end);
      }
    }
    Nanoseconds gap_start = first;
    for (Nanoseconds time = first; time < last;) {
      const TimedState held = host_.state_at(thread, time);
      if (held.state.is_in_operation && !finding_of(held.state.phase)) {
        explain_by_host(thread, gap_start, time, std::nullopt);
        gap_start = held.until;
      }
      time = held.until;
    }
    explain_by_host(thread, gap_start, last, std::nullopt);
    account_.seconds = in_seconds(std::max<Nanoseconds>(last - first, 0));
    return finish();
  }

 private:
  void count_steps() {
    const std::span<const Nanoseconds> steps = host_.steps();
    if (steps.empty()) {
      return;
    }
    // The profiler opens one more step just before it stops.
    const Nanoseconds shortest = std::min(std::ranges::max(steps) / 100, kLongGap);
    for (const Nanoseconds step : steps) {
      if (step > shortest) {
        ++account_.steps;
        account_.step_seconds += in_seconds(step);
      }
    }
  }

  [[nodiscard]] KernelClass class_of(const GpuActivity& activity) const {
    return host_.meaning(activity.name).kernel_class;
  }

  void class_kernels(const GpuTimeline& gpu) {
    for (const GpuActivity& activity : gpu.activities) {
      if (activity.kind == Work::kernel) {
        ++account_.kernels;
      }
      if (activity.kind > Work::memset || class_of(activity) == KernelClass::collective) {
        continue;
      }
      const double seconds = in_seconds(activity.end - activity.start);
      account_.by_class.at(static_cast<size_t>(class_of(activity))) += seconds;
      account_.blocks += activity.blocks;
      if (class_of(activity) == KernelClass::plain_matmul) {
        account_.plain_matmuls[text_of(activity.name)] += seconds;
      }
      if (activity.blocks > 0 && activity.blocks < gpu.multiprocessors / 4) {
        account_.in_small_grids += seconds;
      } else if (activity.block_threads > 0 && activity.block_threads < kWarpThreads) {
        account_.in_small_blocks += seconds;
      }
    }
  }

  // Kernels that overlap sum to more than the time in which the GPU computed, so each class is scaled down to its share
  // of that.
  void scale_classes() {
    double total = 0;
    for (const double seconds : account_.by_class) {
      total += seconds;
    }
    if (total > 0) {
      const double scale = account_.compute / total;
      for (double& seconds : account_.by_class) {
        seconds *= scale;
      }
      account_.in_small_grids *= scale;
      account_.in_small_blocks *= scale;
    }
  }

  // A very short kernel can end before an ordinary launch returns, so only longer ones count.
  [[nodiscard]] bool has_blocking_launches(const GpuTimeline& gpu) const {
    constexpr Nanoseconds kShortest = 15 * kMicrosecond;
    constexpr size_t kFewest = 10;
    size_t launches = 0;
    size_t blocking = 0;
    for (const GpuActivity& activity : gpu.activities) {
      if (activity.kind != Work::kernel || activity.end - activity.start < kShortest) {
        continue;
      }
      if (const std::optional<Launch> launch = host_.launch_of(activity)) {
        ++launches;
        if (launch->call->start <= activity.start && launch->call->end >= activity.end) {
          ++blocking;
        }
      }
    }
    return launches >= kFewest && blocking * 10 >= launches * 9;
  }

  // Goes through the activities by their start. Between two starts, what runs is known from the latest end so far of
  // each kind.
  void split_time(const GpuTimeline& gpu) {
    const Nanoseconds first = gpu.activities.front().start;
    Nanoseconds time = first;
    Nanoseconds compute_end = first;
    Nanoseconds comm_end = first;
    Nanoseconds copy_end = first;
    const GpuActivity* copy = nullptr;  // that ends last
    const auto spend = [&](double& sum, Nanoseconds until) {
      const Nanoseconds length = std::max<Nanoseconds>(until - time, 0);
      sum += in_seconds(length);
      time += length;
      return length;
    };
    const auto spend_busy_time = [&](Nanoseconds until) {
      spend(account_.compute, std::min(compute_end, until));
      spend(account_.comm, std::min(comm_end, until));
      if (const Nanoseconds exposed = spend(account_.copy, std::min(copy_end, until)); exposed > 0 && copy != nullptr) {
        explain_copy(*copy, exposed);
      }
    };
    for (const GpuActivity& activity : gpu.activities) {
      spend_busy_time(activity.start);
      if (const Nanoseconds gap = spend(account_.idle, activity.start); gap > 0) {
        explain_gap(activity.start - gap, activity);
      }
      if (activity.kind <= Work::memset) {
        const bool is_collective = class_of(activity) == KernelClass::collective;
        Nanoseconds& end = is_collective ? comm_end : compute_end;
        end = std::max(end, activity.end);
      } else if (activity.end > copy_end) {
        copy_end = activity.end;
        copy = &activity;
      }
    }
    spend_busy_time(INT64_MAX);
    account_.seconds = in_seconds(time - first);
  }

  void explain_copy(const GpuActivity& copy, Nanoseconds length) {
    if (copy.kind == Work::device_copy) {
      return;
    }
    HostState state;
    if (const std::optional<Launch> launch = host_.launch_of(copy)) {
      state = host_.state_at(launch->thread, std::midpoint(launch->call->start, launch->call->end)).state;
    }
    if (covers_callees(state.phase) && state.phase != Phase::input) {
      add_loss(finding_of(state.phase), state, length);
    } else if (copy.kind == Work::pageable_copy) {
      add_loss(Id::code_copy, {state.users_frame, copy.name}, length);
    } else {
      add_loss(Id::cause_transfer_bound, {state.users_frame, copy.name}, length);
    }
  }

  // Explains the gap from `start` until `next` begins.
  void explain_gap(Nanoseconds start, const GpuActivity& next) {
    const std::optional<Launch> launch = host_.launch_of(next);

    const Nanoseconds length = next.start - start;
    if (launch && launch->call->end <= start && !is_just_launched(*launch->call, next)) {
      // The work was queued already, so the host is not the cause. A GPU needs a few microseconds between two kernels.
      const Id id = length < 20 * kMicrosecond ? Id::cause_underfilled : Id::cause_starved;
      add_loss(id, {}, length);
    } else if (launch && next.start - launch->call->end >= kLongGap) {
      // The host has done its part long before the work starts.
      explain_by_host(launch->thread, start, launch->call->end, reason_for_short_gap(start, next));
      add_loss(Id::cause_starved, {}, next.start - launch->call->end);
    } else if (launch) {
      explain_by_host(launch->thread, start, next.start, reason_for_short_gap(start, next));
    } else if (const std::optional<size_t> thread = host_.main_thread(next.process)) {
      explain_by_host(*thread, start, next.start, reason_for_short_gap(start, next));
    } else {
      add_loss(Id::cause_starved, {}, length);
    }
  }

  static bool is_just_launched(const HostSpan& call, const GpuActivity& activity) {
    return activity.start - call.end < 20 * kMicrosecond;
  }

  [[nodiscard]] Id reason_for_short_gap(Nanoseconds start, const GpuActivity& next) const {
    if (account_.has_blocking_launches) {
      return Id::code_debug;
    }
    const std::span<const Nanoseconds> waits = host_.wait_ends(next.process);
    const auto wait = std::ranges::lower_bound(waits, start - kAfterWait);
    if (account_.waits_often && wait != waits.end() && *wait <= next.start) {
      return Id::code_sync;
    }
    return Id::code_launch;
  }

  // Explains a span by what the thread was doing. Each part that is in a phase goes to that phase's finding. The rest
  // is other work on the host if it is long, and else goes to `if_short`.
  void explain_by_host(size_t thread, Nanoseconds start, Nanoseconds end, std::optional<Id> if_short) {
    unmarked_.clear();
    Nanoseconds unmarked_length = 0;
    for (Nanoseconds time = start; time < end;) {
      const TimedState held = host_.state_at(thread, time);
      const Nanoseconds length = std::min(held.until, end) - time;
      if (held.state.phase > Phase::wait) {
        add_loss(finding_of(held.state.phase), held.state, length);
      } else if (held.state.phase == Phase::wait && length >= kLongGap) {
        // It waits, but not for this GPU.
        add_loss(Id::cause_starved, {}, length);
      } else {
        unmarked_.emplace_back(held.state.users_frame, length);
        unmarked_length += length;
      }
      time += length;
    }
    std::optional<Id> id = if_short;
    if (unmarked_length >= kLongGap) {
      id = host_.shows_program() ? Id::code_host : Id::cause_starved;
    }
    for (const auto& [frame, length] : unmarked_) {
      add_loss(id, {frame}, length);
    }
  }

  // Without an id the time is nobody's fault, as is the profiler's own.
  void add_loss(std::optional<Id> id, const HostState& state, Nanoseconds length) {
    if (id) {
      lost_[{*id, state.users_frame, state.mark}] += length;
    }
  }

  [[nodiscard]] const std::string& text_of(NameId name) const {
    static const std::string none;
    if (name == kNoName) {
      return none;
    }
    return host_.profile().names[name].text;
  }

  TimeAccount finish() {
    for (const auto& [key, length] : lost_) {
      const auto& [id, frame, mark] = key;
      const double seconds = in_seconds(length);
      account_.losses[id].add({seconds, {{text_of(frame), seconds}}, {{text_of(mark), seconds}}});
    }
    return std::move(account_);
  }

  const HostView& host_;
  TimeAccount account_;
  std::map<std::tuple<Id, NameId, NameId>, Nanoseconds> lost_;  // by the finding, the user's frame and the mark
  std::vector<std::pair<NameId, Nanoseconds>> unmarked_;        // only saves an allocation for each gap
};

// Whether the trace is of a job that uses no GPU, and not one whose GPU activity was lost.
bool is_of_host_alone(const Profile& profile) {
  const auto has = [&](auto test) { return std::ranges::any_of(profile.names, test); };
  const bool launches_kernels = has([](const ProfileName& name) {
    return name.kind == ProfileName::Kind::gpu_call && contains(name.text, "Launch");
  });
  // The GPU's events come last in a trace, so they are the first to go when it is cut.
  return !profile.is_partial && !launches_kernels &&
         has([](const ProfileName& name) { return name.kind == ProfileName::Kind::operation; });
}

}  // namespace

void LostTime::add(const LostTime& other) {
  seconds += other.seconds;
  for (const auto names : {&LostTime::frames, &LostTime::marks}) {
    for (const auto& [name, more] : other.*names) {
      (this->*names)[name] += more;
    }
  }
}

std::vector<TimeAccount> account_for(const Profile& profile) {
  const HostView host(profile);
  std::vector<TimeAccount> accounts;
  accounts.reserve(profile.gpus.size());
  for (const GpuTimeline& gpu : profile.gpus) {
    accounts.push_back(Accountant(host).of_gpu(gpu));
  }
  if (profile.gpus.empty() && !profile.threads.empty() && is_of_host_alone(profile)) {
    accounts.push_back(Accountant(host).of_thread(host.main_thread(profile.threads.front().process).value_or(0)));
  }
  std::erase_if(accounts, [](const TimeAccount& account) { return account.seconds <= 0; });
  return accounts;
}

}  // namespace gpusleuth::analysis
