#pragma once

#include <optional>
#include <string>

#include "formats/traces/profile_builder.hpp"

namespace gpusleuth {

// The members of one entry of "traceEvents" that matter to us.
struct TorchEvent {
  std::string phase;  // "X" for an event with a duration
  std::string category;
  std::string name;
  std::string process;     // a number or a text, as it was written
  std::string thread;      // the same
  std::string call_stack;  // only in the format of 2021: frames from the innermost, between semicolons
  std::optional<Nanoseconds> start;
  std::optional<Nanoseconds> duration;
  std::optional<unsigned> device;
  uint32_t correlation = 0;  // links a launch to its kernel; 0 if there is none
  Dimensions grid{};
  Dimensions block{};

  // Resets all members, and keeps the strings' memory for the next event.
  void clear();
};

// Turns the events of one trace into a profile's. The builder must outlive it.
class TorchEventConverter {
 public:
  explicit TorchEventConverter(ProfileBuilder& builder) : builder_(builder) {}

  // Passes over events that are no work of the host or of a GPU, such as flows and counters.
  void add(const TorchEvent& event);

  // Whether it has met work of an accelerator that is not a GPU, such as Meta's MTIA or Intel's Gaudi.
  [[nodiscard]] bool has_other_accelerator() const { return has_other_accelerator_; }

 private:
  struct LaunchSize {
    uint16_t blocks = 0;
    uint8_t block_threads = 0;
  };

  static LaunchSize size_of(const TorchEvent& event);
  void add_gpu_work(const TorchEvent& event, GpuActivity::Kind kind, Nanoseconds start, Nanoseconds end);

  ProfileBuilder& builder_;
  // By their correlation, until their kernel comes. Only ROCm's calls have one, and then it is the one to trust.
  std::unordered_map<uint32_t, LaunchSize> launch_sizes_;
  bool has_other_accelerator_ = false;
};

}  // namespace gpusleuth
