#include "analysis/profile/host_view.hpp"

#include <algorithm>

namespace gpusleuth::analysis {
namespace {

using Kind = ProfileName::Kind;

uint64_t call_key(uint32_t process, uint32_t correlation) { return (uint64_t{process} << 32U) | correlation; }

}  // namespace

HostView::HostView(const Profile& profile) : profile_(profile) {
  std::ranges::transform(profile.names, std::back_inserter(meanings_), meaning_of);
  for (size_t thread = 0; thread < profile.threads.size(); ++thread) {
    index_thread(thread);
    changes_.push_back(list_changes(profile.threads[thread]));
  }
  std::ranges::stable_sort(calls_, {}, &Call::key);
  for (auto& [id, process] : processes_) {
    std::ranges::sort(process.wait_ends);
  }
}

void HostView::index_thread(size_t thread) {
  const HostThread& own = profile_.threads[thread];
  const auto [entry, is_new] = processes_.try_emplace(own.process);
  Process& process = entry->second;
  size_t steps = 0;
  size_t work = 0;
  bool is_autograds = false;
  for (const HostSpan& span : own.spans) {
    const ProfileName& name = profile_.names[span.name];
    if (span.correlation != 0) {
      calls_.push_back({call_key(own.process, span.correlation), {thread, &span}});
    }
    if (meanings_[span.name].phase == Phase::wait) {
      process.wait_ends.push_back(span.end);
    }
    if (name.text.starts_with("ProfilerStep#")) {
      steps_.push_back(span.end - span.start);
      ++steps;
    }
    if (name.kind == Kind::operation && work == 0) {
      is_autograds = name.text.starts_with("autograd::engine");
    }
    if (name.kind == Kind::operation || name.kind == Kind::gpu_call) {
      ++work;
    }
    shows_program_ = shows_program_ || name.kind == Kind::operation || name.kind == Kind::python;
  }
  if (own.is_sampled) {
    steps = SIZE_MAX;
  }
  // Autograd's thread may have the most operations, and is never the one that runs the loop.
  if (is_autograds) {
    work = 1;
  }
  const std::array<size_t, 2> claim{steps, work};
  if (is_new || claim > process.main_threads_claim) {
    process.main_thread = thread;
    process.main_threads_claim = claim;
  }
}

HostState HostView::state_inside(HostState outer, NameId name) const {
  const NameMeaning& meaning = meanings_[name];
  if (meaning.is_users_frame) {
    outer.users_frame = name;
  }
  if (meaning.phase != Phase::none && !covers_callees(outer.phase)) {
    outer.phase = meaning.phase;
    outer.mark = name;
  }
  outer.is_in_operation = outer.is_in_operation || profile_.names[name].kind == Kind::operation;
  return outer;
}

// Returns each time at which the thread's state changes, in order.
std::vector<HostView::Change> HostView::list_changes(const HostThread& thread) const {
  std::vector<Change> changes;
  const auto change_to = [&](Nanoseconds time, const HostState& state) {
    if (!changes.empty() && changes.back().time == time) {
      changes.pop_back();
    }
    if (changes.empty() || changes.back().state != state) {
      changes.push_back({time, state});
    }
  };
  // Spans need not nest: a range starts inside the call that opens it, and outlasts that call. So when a span ends
  // below the top, the states of those above it are worked out again.
  struct Open {
    const HostSpan* span;
    HostState state;
    Nanoseconds first_end;  // of this span and all below it
  };
  constexpr size_t kDeepest = 512;
  std::vector<Open> stack;
  const auto state_now = [&] {
    if (stack.empty()) {
      return HostState();
    }
    return stack.back().state;
  };
  const auto open = [&](const HostSpan& span) {
    Nanoseconds first_end = span.end;
    if (!stack.empty()) {
      first_end = std::min(first_end, stack.back().first_end);
    }
    stack.push_back({&span, state_inside(state_now(), span.name), first_end});
  };
  std::vector<const HostSpan*> lasting;
  const auto close_until = [&](Nanoseconds time) {
    while (!stack.empty() && stack.back().first_end <= time) {
      const Nanoseconds end = stack.back().first_end;
      for (; !stack.empty() && stack.back().first_end == end; stack.pop_back()) {
        if (stack.back().span->end > end) {
          lasting.push_back(stack.back().span);
        }
      }
      for (; !lasting.empty(); lasting.pop_back()) {
        open(*lasting.back());
      }
      change_to(end, state_now());
    }
  };
  for (const HostSpan& span : thread.spans) {
    close_until(span.start);
    if (stack.size() < kDeepest) {
      open(span);
      change_to(span.start, state_now());
    }
  }
  close_until(INT64_MAX);
  return changes;
}

std::optional<Launch> HostView::launch_of(const GpuActivity& activity) const {
  const uint64_t key = call_key(activity.process, activity.correlation);
  const auto call = std::ranges::lower_bound(calls_, key, {}, &Call::key);
  if (call == calls_.end() || call->key != key) {
    return std::nullopt;
  }
  return call->launch;
}

std::optional<size_t> HostView::main_thread(uint32_t process) const {
  const auto found = processes_.find(process);
  if (found == processes_.end()) {
    return std::nullopt;
  }
  return found->second.main_thread;
}

std::span<const Nanoseconds> HostView::wait_ends(uint32_t process) const {
  const auto found = processes_.find(process);
  if (found == processes_.end()) {
    return {};
  }
  return found->second.wait_ends;
}

TimedState HostView::own_state_at(size_t thread, Nanoseconds time) const {
  const std::vector<Change>& changes = changes_[thread];
  const auto next = std::ranges::upper_bound(changes, time, {}, &Change::time);
  TimedState held;
  if (next != changes.begin()) {
    held.state = std::prev(next)->state;
  }
  if (next != changes.end()) {
    held.until = next->time;
  }
  return held;
}

TimedState HostView::state_at(size_t thread, Nanoseconds time) const {
  TimedState held = own_state_at(thread, time);
  const size_t main = processes_.at(profile_.threads[thread].process).main_thread;
  if (main == thread) {
    return held;
  }
  const TimedState of_main = own_state_at(main, time);
  held.until = std::min(held.until, of_main.until);
  if (held.state.users_frame == kNoName) {
    held.state.users_frame = of_main.state.users_frame;
  }
  // Sampled stacks lie beside the main thread's own calls, and not around them.
  const bool is_covered = profile_.threads[main].is_sampled && covers_callees(of_main.state.phase);
  if (is_covered || (held.state.phase == Phase::none && !held.state.is_in_operation)) {
    held.state.phase = of_main.state.phase;
    held.state.mark = of_main.state.mark;
  }
  return held;
}

}  // namespace gpusleuth::analysis
