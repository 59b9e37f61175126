#pragma once

// What the threads of a profile were doing at any time.

#include <map>
#include <span>

#include "analysis/profile/name_meanings.hpp"

namespace gpusleuth::analysis {

inline constexpr NameId kNoName = UINT32_MAX;

// What the rules need to know of a thread's stack at one time.
struct HostState {
  NameId users_frame = kNoName;  // the innermost frame of the user's own code
  NameId mark = kNoName;         // the span that shows the phase
  Phase phase = Phase::none;
  bool is_in_operation = false;  // of a framework, such as aten::mm

  bool operator==(const HostState&) const = default;
};

// A state, and until when it holds at least.
struct TimedState {
  HostState state;
  Nanoseconds until = INT64_MAX;
};

// The call that started an activity of a GPU.
struct Launch {
  size_t thread = 0;  // an index into Profile::threads
  const HostSpan* call = nullptr;
};

// An index of a profile's threads, which says what each was doing at any time. It points into the profile, which must
// outlive it.
class HostView {
 public:
  explicit HostView(const Profile& profile);

  [[nodiscard]] const Profile& profile() const { return profile_; }
  [[nodiscard]] const NameMeaning& meaning(NameId name) const { return meanings_[name]; }

  // Whether the trace shows more of the host than its calls of the GPU.
  [[nodiscard]] bool shows_program() const { return shows_program_; }

  // Absent if the trace lacks the call that started the activity.
  [[nodiscard]] std::optional<Launch> launch_of(const GpuActivity& activity) const;

  // The thread that runs a process's loop. Absent if the process has no spans.
  [[nodiscard]] std::optional<size_t> main_thread(uint32_t process) const;

  // Returns the thread's state at `time`. What it does not show is taken from its process's main thread, since
  // autograd's threads work for that one.
  [[nodiscard]] TimedState state_at(size_t thread, Nanoseconds time) const;

  // When the process's waits for a GPU ended, in rising order.
  [[nodiscard]] std::span<const Nanoseconds> wait_ends(uint32_t process) const;

  // The lengths of the steps that the trace marks.
  [[nodiscard]] std::span<const Nanoseconds> steps() const { return steps_; }

 private:
  struct Change {
    Nanoseconds time = 0;
    HostState state;
  };
  struct Call {
    uint64_t key = 0;  // the process and the correlation
    Launch launch;
  };
  struct Process {
    size_t main_thread = 0;
    std::array<size_t, 2>
        main_threads_claim{};  // what made it the main thread: its steps, then its operations and calls
    std::vector<Nanoseconds> wait_ends;
  };

  void index_thread(size_t thread);
  [[nodiscard]] std::vector<Change> list_changes(const HostThread& thread) const;
  [[nodiscard]] HostState state_inside(HostState outer, NameId name) const;
  [[nodiscard]] TimedState own_state_at(size_t thread, Nanoseconds time) const;

  const Profile& profile_;
  std::vector<NameMeaning> meanings_;
  std::vector<std::vector<Change>> changes_;  // for each thread, by time
  std::vector<Call> calls_;                   // by key
  std::map<uint32_t, Process> processes_;
  std::vector<Nanoseconds> steps_;
  bool shows_program_ = false;
};

}  // namespace gpusleuth::analysis
