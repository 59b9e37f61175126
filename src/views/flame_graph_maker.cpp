#include "views/flame_graph_maker.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "views/nested_spans.hpp"
#include "views/tracks.hpp"

namespace gpusleuth::views {
namespace {

using analysis::HostView;
using GpuSet = std::set<size_t>;  // places in Profile::gpus

// Says for how long a set of GPUs did not compute, from their first activity up to any time.
class IdleTime {
 public:
  IdleTime(const HostView& host, const GpuSet& gpus) {
    std::vector<std::pair<Nanoseconds, int>> changes;  // in the number of GPUs that do not compute
    for (const size_t place : gpus) {
      const GpuTimeline& gpu = host.profile().gpus[place];
      window_.include(extent_of(gpu));
      for (const Interval& time : computing_times(host, gpu)) {
        changes.emplace_back(time.start, -1);
        changes.emplace_back(time.end, 1);
      }
    }
    if (gpus.empty()) {
      window_ = extent_of(host.profile());
      steps_.push_back({window_.start});
      return;
    }
    std::ranges::sort(changes);
    const auto all = static_cast<double>(gpus.size());
    double idle = all;
    steps_.push_back({.time = window_.start, .share = 1});
    for (const auto& [time, change] : changes) {
      idle += change;
      steps_.push_back({time, steps_.back().sum_until(time), idle / all});
    }
  }

  // The time that counts.
  [[nodiscard]] Interval window() const { return window_; }

  // In nanoseconds, as the mean over the GPUs. `time` is inside the window.
  [[nodiscard]] double until(Nanoseconds time) const {
    return std::prev(std::ranges::upper_bound(steps_, time, {}, &Step::time))->sum_until(time);
  }

 private:
  struct Step {
    Nanoseconds time = 0;
    double sum = 0;    // before this time
    double share = 0;  // of the GPUs, from this time on

    [[nodiscard]] double sum_until(Nanoseconds later) const {
      return sum + (share * static_cast<double>(later - time));
    }
  };

  Interval window_;
  std::vector<Step> steps_;
};

// Sums the host's spans of several timelines into one flame graph.
class FlameGraphMaker {
 public:
  // The page and the exports keep the order of the roots.
  explicit FlameGraphMaker(bool has_gpu) : graph_{.has_gpu = has_gpu} {
    for (const ThreadRole role : {ThreadRole::main, ThreadRole::autograd, ThreadRole::other}) {
      root_for(role);
    }
  }

  void add(const Profile& profile) {
    const HostView host(profile);
    std::map<uint32_t, GpuSet> gpus_of_process;
    GpuSet all_gpus;
    for (size_t gpu = 0; gpu < profile.gpus.size(); ++gpu) {
      all_gpus.insert(gpu);
      for (const GpuActivity& activity : profile.gpus[gpu].activities) {
        gpus_of_process[activity.process].insert(gpu);
      }
    }
    own_names_.assign(profile.names.size(), std::nullopt);
    std::map<GpuSet, IdleTime> idle_times;
    for (size_t thread = 0; thread < profile.threads.size(); ++thread) {
      const GpuSet& gpus = gpus_of_process.try_emplace(profile.threads[thread].process, all_gpus).first->second;
      add_thread(host, thread, idle_times.try_emplace(gpus, host, gpus).first->second);
    }
  }

  FlameGraph finish() && { return std::move(graph_); }

 private:
  uint32_t name_for(std::string_view text, bool is_users) {
    const auto [entry, is_new] = names_.try_emplace(std::string(text), static_cast<uint32_t>(graph_.names.size()));
    if (is_new) {
      graph_.names.push_back({entry->first, is_users});
    }
    return entry->second;
  }

  uint32_t node_for(uint32_t parent, uint32_t name) {
    const auto [entry, is_new] =
        nodes_.try_emplace((uint64_t{parent} << 32U) | name, static_cast<uint32_t>(graph_.nodes.size()));
    if (is_new) {
      graph_.nodes.push_back({parent, name});
    }
    return entry->second;
  }

  uint32_t root_for(ThreadRole role) {
    return node_for(FlameGraph::kNoParent, name_for(kThreadRoleNames.at(static_cast<size_t>(role)), false));
  }

  uint32_t node_inside(uint32_t parent, const HostView& host, NameId name) {
    const std::string& text = host.profile().names[name].text;
    // Each step has a name of its own, which would keep the steps from being summed.
    if (text.starts_with("ProfilerStep#")) {
      return parent;
    }
    if (!own_names_[name]) {
      own_names_[name] = name_for(text, host.meaning(name).is_users_frame);
    }
    return node_for(parent, *own_names_[name]);
  }

  void add_thread(const HostView& host, size_t thread, const IdleTime& idle) {
    const ThreadRole role = role_of(host, thread);
    const Interval window = idle.window();
    struct Open {
      uint32_t node;
      Nanoseconds end;
    };
    std::vector<Open> stack{{root_for(role), window.end}};
    Nanoseconds now = window.start;
    double idle_so_far = 0;
    const auto pass_time = [&](Nanoseconds until) {
      until = std::min(until, window.end);
      if (until <= now) {
        return;
      }
      const double idle_until = idle.until(until);
      // Between its spans the main thread runs the program, and any other thread sleeps.
      if (stack.size() > 1 || role == ThreadRole::main) {
        FlameGraph::Node& node = graph_.nodes[stack.back().node];
        node.seconds += static_cast<double>(until - now) / 1e9;
        node.idle_seconds += (idle_until - idle_so_far) / 1e9;
      }
      now = until;
      idle_so_far = idle_until;
    };
    const auto close_down_to = [&](size_t size) {
      for (; stack.size() > size; stack.pop_back()) {
        pass_time(stack.back().end);
      }
    };
    for (const auto& [span, depth] : nest_spans(host.profile(), host.profile().threads[thread])) {
      close_down_to(depth + 1);
      pass_time(span.start);
      if (span.end > window.start && span.start < window.end) {
        stack.push_back({node_inside(stack.back().node, host, span.name), span.end});
      }
    }
    close_down_to(0);
  }

  FlameGraph graph_;
  std::unordered_map<std::string, uint32_t> names_;
  std::unordered_map<uint64_t, uint32_t> nodes_;    // by the parent and the name
  std::vector<std::optional<uint32_t>> own_names_;  // by the NameId in the profile that is being added
};

}  // namespace

FlameGraph flame_graph_of(const ProfileSummary& summary) {
  if (summary.sampled_stacks) {
    return *summary.sampled_stacks;
  }
  const auto shows_gpu = [](const auto& profile) { return !profile->gpus.empty(); };
  const bool has_gpu = std::ranges::any_of(summary.timelines, shows_gpu);
  FlameGraphMaker maker(has_gpu);
  for (const auto& profile : summary.timelines) {
    // A rank whose GPU is lacking would look as if that had computed all the time.
    if (shows_gpu(profile) == has_gpu) {
      maker.add(*profile);
    }
  }
  return std::move(maker).finish();
}

}  // namespace gpusleuth::views
