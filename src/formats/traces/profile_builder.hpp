#pragma once

#include <array>
#include <map>
#include <string_view>
#include <unordered_map>

#include "base/error.hpp"
#include "model/profiles/profile.hpp"

namespace gpusleuth {

// A profile, with notes for the report on anything that could not be read.
struct ParsedProfile {
  Profile profile;
  std::vector<std::string> notes;
};

// Collects a trace's events, which may come in any order, into a Profile. Every reader of traces uses it, so that all
// have the same limits, which docs/limits.md lists.
class ProfileBuilder {
 public:
  static constexpr size_t kMostEvents = 50'000'000;
  static constexpr size_t kLongestName = 1024;

  // `source` is what reports call the trace.
  explicit ProfileBuilder(std::string source) { profile_.source = std::move(source); }

  // The same text of the same kind gets the same id. A longer text than kLongestName is cut.
  NameId name(ProfileName::Kind kind, std::string_view text);

  // These drop an event whose times cannot be right, and all events once a limit is passed.
  void add(unsigned gpu, const GpuActivity& activity);
  void add(uint32_t process, uint64_t thread, const HostSpan& span);

  void describe_gpu(unsigned index, std::string_view model, unsigned multiprocessors, unsigned compute_major);

  // Marks the profile as partial. `note` says why, as a clause for the report.
  void note_loss(std::string note);

  // Whether a limit has been reached, so that the reader should stop.
  [[nodiscard]] bool is_full() const { return !exceeded_limit().empty(); }
  [[nodiscard]] bool is_empty() const { return events_ == 0; }

  // For the fields that are not events.
  Profile& profile() { return profile_; }

  // Sorts the events, and drops those whose times lie far from all the others.
  ParsedProfile finish() &&;

 private:
  [[nodiscard]] std::string_view exceeded_limit() const;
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

// These give GpuActivity::blocks and GpuActivity::block_threads: the product of the sizes, capped to fit the type.
uint16_t count_blocks(const Dimensions& grid);
uint8_t count_threads(const Dimensions& block);

}  // namespace gpusleuth
