#include "agent/jobs/timeline_captures.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "agent/jobs/timeline_folder.hpp"
#include "base/strings/secrets.hpp"
#include "store/recording/stack_rows.hpp"

namespace gpusleuth {
namespace {

constexpr Duration kLongestWaitForStart = 20s;
constexpr Duration kLongestCapture = 90s;

Nanoseconds unix_nanoseconds() { return std::chrono::system_clock::now().time_since_epoch() / 1ns; }

int64_t unix_milliseconds() { return unix_nanoseconds() / 1'000'000; }

// `word` is the answer of capture.py: one of a few fixed words, or else the text of the error that it met.
std::string describe_refusal(std::string_view word) {
  if (word == "profiler") {
    return "the job uses a profiler already, and only one can run; pass that one's trace to gpusleuth analyze";
  }
  if (word == "once") {
    return "a process that uses no GPU can be traced safely only once";
  }
  if (word == "no-pytorch") {
    return "it needs PyTorch's profiler, and the job does not compute with PyTorch";
  }
  return fmt::format("PyTorch's profiler failed with {}", mask_secrets(cut(word, "\n").first));
}

}  // namespace

void TimelineCaptures::add_sample(const RankId& rank, StackId stack) {
  if (const auto timeline = std::ranges::find(open_, rank, &CapturedTimeline::id); timeline != open_.end()) {
    std::vector<CapturedTimeline::Sample>& samples = timeline->samples;
    Nanoseconds time = unix_nanoseconds();
    // The system's clock may be set back, and the samples must stay in order.
    if (!samples.empty()) {
      time = std::max(time, samples.back().time);
    }
    samples.push_back({time, stack});
  }
}

void TimelineCaptures::begin(std::span<const RankId> ranks) {
  is_wanted_ = false;
  began_ = Clock::now();
  problems_.clear();
  if (ranks.empty()) {
    problems_.emplace("the job has no Python process");
  }
  for (const RankId& rank : ranks) {
    const std::string stem = folder_.path(std::to_string(rank.pid));
    unlink((stem + ".answer").c_str());
    if (const Status written = write_file(stem + ".request", ""); !written) {
      problems_.insert(written.error().message);
      continue;
    }
    open_.push_back({rank, unix_milliseconds()});
    kill(static_cast<pid_t>(rank.pid), SIGURG);
  }
}

// Returns whether this rank's capture is over, with or without success.
bool TimelineCaptures::collect(CapturedTimeline& timeline, bool is_last_chance, const StackSink& sink) {
  const std::string stem = folder_.path(std::to_string(timeline.id.pid));
  const auto word = read_file(stem + ".answer");
  if (!word) {
    const Duration waited = Clock::now() - began_;
    if (waited > kLongestWaitForStart && unlink((stem + ".request").c_str()) == 0) {
      problems_.emplace(
          "the job did not answer. Its main thread may be in one long call, or its Python may ignore PYTHONPATH");
    } else if (is_last_chance || waited > kLongestCapture) {
      problems_.emplace("the job or the watching ended first, or the profiler did not finish");
    } else {
      return false;
    }
    return true;
  }
  if (!is_one_of(*word, "done slowed")) {
    problems_.insert(describe_refusal(*word));
  } else if (auto trace = read_file(stem + ".json", kLargestStoredTrace)) {
    timeline.trace = std::move(*trace);
    timeline.end_ms = std::max(timeline.start_ms, unix_milliseconds());
    stays_slower_ = stays_slower_ || *word == "slowed";
    sink(std::move(timeline));
  } else {
    problems_.insert(trace.error().message);
  }
  unlink((stem + ".json").c_str());
  return true;
}

void TimelineCaptures::collect_all(std::span<const RankId> ranks, const StackSink& sink) {
  std::vector<CapturedTimeline> still_open;
  for (CapturedTimeline& timeline : open_) {
    if (!collect(timeline, std::ranges::count(ranks, timeline.id) == 0, sink)) {
      still_open.push_back(std::move(timeline));
    }
  }
  open_ = std::move(still_open);
  if (open_.empty() && std::exchange(is_requested_, false)) {
    (void)replace_file(folder_.path(kTimelineOutcome), join(problems_, "; "), 0600);
  }
}

bool TimelineCaptures::update(std::span<const RankId> ranks, bool is_past_warm_up, const StackSink& sink) {
  is_requested_ = unlink(folder_.path(kTimelineRequest).c_str()) == 0 || is_requested_;
  if (open_.empty()) {
    if (!is_requested_ && !(is_wanted_ && is_past_warm_up)) {
      return false;
    }
    begin(ranks);
  }
  collect_all(ranks, sink);
  return open_.empty();
}

void TimelineCaptures::finish(const StackSink& sink) { collect_all({}, sink); }

std::vector<std::string> TimelineCaptures::notes() const {
  std::vector<std::string> notes;
  if (is_wanted_) {
    notes.emplace_back("no timeline was captured, since the job was not seen past its warm-up");
  }
  for (const std::string& problem : problems_) {
    notes.push_back("a timeline could not be captured: " + problem);
  }
  if (stays_slower_) {
    notes.emplace_back(
        "the profiler could not be torn down safely, which needs CUDA 12.6, so the job's kernel launches may have "
        "stayed "
        "slower after the timeline");
  }
  return notes;
}

}  // namespace gpusleuth
