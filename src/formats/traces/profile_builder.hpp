#pragma once

#include <array>
#include <map>
#include <string_view>
#include <unordered_map>

#include "base/error.hpp"
#include "model/profiles/profile.hpp"

namespace gpusleuth {

// A profile, with what a report should say of its reading.
struct ParsedProfile {
  Profile profile;
  std::vector<std::string> notes;
};

// Gathers a trace's events, which may come in any order, within the limits of docs/limits.md.
class ProfileBuilder {
 public:
  static constexpr size_t kMostEvents = 50'000'000;
  static constexpr size_t kLongestName = 1024;

  explicit ProfileBuilder(std::string source) { profile_.source = std::move(source); }

  // The same text of the same kind gets the same id. A longer text than kLongestName is cut.
  NameId name(ProfileName::Kind kind, std::string_view text);

  // These drop an event whose times cannot be right, and all events once a limit is passed.
  void add(unsigned gpu, const GpuActivity& activity);
  void add(uint32_t process, uint64_t thread, const HostSpan& span);

  void describe_gpu(unsigned index, std::string_view model, unsigned multiprocessors, unsigned compute_major);

  // Says, in a clause for the report, why some events are lacking.
  void note_loss(std::string note);

  // Whether a limit has been passed, so that there is no use in reading on.
  [[nodiscard]] bool is_full() const;
  [[nodiscard]] bool is_empty() const { return events_ == 0; }

  // For the fields that are not events.
  Profile& profile() { return profile_; }

  ParsedProfile finish() &&;

 private:
  bool accepts(Nanoseconds start, Nanoseconds end);

  Profile profile_;
  std::vector<std::string> notes_;
  std::unordered_map<std::string, NameId> ids_;  // by the kind's byte and the text
  std::string key_;                              // only saves an allocation for each event
  std::map<unsigned, GpuTimeline> gpus_;
  std::map<std::pair<uint32_t, uint64_t>, HostThread> threads_;
  size_t events_ = 0;
  size_t name_bytes_ = 0;
  size_t impossible_events_ = 0;
};

// The three sizes of a grid or of a block. They are 0 where they are not known.
using Dimensions = std::array<double, 3>;

// For GpuActivity::blocks and GpuActivity::block_threads.
uint16_t count_blocks(const Dimensions& grid);
uint8_t count_threads(const Dimensions& block);

}  // namespace gpusleuth
