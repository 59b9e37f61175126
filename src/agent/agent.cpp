#include "agent/agent.hpp"

#include <algorithm>

#include "agent/node/change_log.hpp"
#include "agent/sampling/sampler.hpp"
#include "agent/sampling/snapshot_maker.hpp"
#include "agent/serving/server_watch.hpp"
#include "agent/workloads/workload_watch.hpp"
#include "sources/node/gpu_users.hpp"
#include "store/state_folder.hpp"

namespace gpusleuth {
namespace {

using FrameTiming = SnapshotMaker::FrameTiming;

// The longest that a tick waits for its sources. One that is slower shows in a later frame.
constexpr Duration kLongestSourceWait = 500ms;

}  // namespace

// The steps of the agent's main loop, and the state that they keep. Only the agent's thread uses it.
class Agent::Loop {
 public:
  struct Update {
    Frame frame;
    FrameTiming timing;
  };

  Loop(const SamplingSettings& sampling, ScrapeSettings scrape, LiveState& live_state,
       const std::function<void()>& on_state_change)
      : interval_(sampling.interval),
        period_(sampling.tick()),
        scrape_(std::move(scrape)),
        sampler_(sampling, on_state_change),
        snapshots_(sampling, live_state),
        workloads_(sampling.workloads, Folder(sampling.root)),
        servers_(sampling) {}

  // Carries out the requests, reads the sources if a tick is due, and makes a frame of the latest readings. Returns
  // nothing if no tick is due and nobody has asked for a scrape.
  std::optional<Update> update(const Requests& requests) {
    apply(requests);
    FrameTiming timing = FrameTiming::between_ticks;
    TimePoint time = Clock::now();
    if (time >= next_tick_) {
      // Ticks that were missed are not made up for.
      time = next_tick_ + ((time - next_tick_) / period_ * period_);
      next_tick_ = time + period_;
      timing = read_sources(time);
    }
    if (timing == FrameTiming::between_ticks && !requests.wants_scrape) {
      return std::nullopt;
    }
    Frame frame = sampler_.frame(time);
    workloads_.annotate(frame);
    servers_.annotate(frame);
    return Update{std::move(frame), timing};
  }

  // Logs what has changed and runs the rules. Returns whether a scrape is due.
  bool judge(const Update& update) {
    const bool state_changed = changes_.observe(update.frame, scrape_.devices);
    return snapshots_.observe(update.frame, update.timing, state_changed);
  }

  std::string render(Frame frame, const Requests& requests) {
    sampler_.describe_self(frame);
    add(frame.samples, Metric::reload_successful, requests.reload_succeeded ? 1 : 0);
    return snapshots_.render(std::move(frame), scrape_);
  }

  [[nodiscard]] TimePoint next_tick() const { return next_tick_; }

 private:
  void apply(const Requests& requests) {
    if (requests.counters && requests.groups) {
      scrape_.counters = *requests.counters;
      snapshots_.set_groups(*requests.groups);
    }
    if (released_ != requests.released) {
      released_ = requests.released;
      sampler_.set_released(released_);
    }
  }

  // Returns where the tick lies in the collect interval. A tick that the CPU budget skips counts as none.
  FrameTiming read_sources(TimePoint tick) {
    if (!sampler_.start_tick(tick)) {
      return FrameTiming::between_ticks;
    }
    ++ticks_;
    Duration wait = kLongestSourceWait;
    if (ticks_ > 1) {
      wait = std::min(wait, period_ / 2);
    }
    sampler_.read(tick, Clock::now() + wait);

    // The first two ticks end an interval however long it is: they bring the first readings and the first rates.
    if (ticks_ > 2 && !interval_timer_.due(tick)) {
      return FrameTiming::tick;
    }
    if (ticks_ > 1) {
      interval_timer_.started(tick, interval_);
    }
    return FrameTiming::end_of_interval;
  }

  const Duration interval_;  // between scrapes
  const Duration period_;    // between ticks
  ScrapeSettings scrape_;
  Sampler sampler_;
  SnapshotMaker snapshots_;
  WorkloadWatch workloads_;
  ServerWatch servers_;
  ChangeLog changes_;
  ReadTimer interval_timer_;
  TimePoint next_tick_ = Clock::now();
  uint64_t ticks_ = 0;
  bool released_ = false;
};

// The main loop: update, judge, publish, sleep.
void Agent::run(const SamplingSettings& sampling, ScrapeSettings scrape, LiveState& live_state,
                const Publish& publish) {
  Loop loop(sampling, std::move(scrape), live_state, [this] { request([](Requests& /*unchanged*/) {}); });
  Requests requests;
  while (!requests.stop) {
    if (std::optional<Loop::Update> update = loop.update(requests)) {
      const bool is_due = loop.judge(*update);
      if (is_due || requests.wants_scrape || requests.released) {
        publish(loop.render(std::move(update->frame), requests));
      }
    }
    requests = sleep_until(loop.next_tick());
  }
}

Agent::Agent(SamplingSettings sampling, ScrapeSettings scrape, LiveState& live_state, Publish publish)
    : thread_(&Agent::run, this, std::move(sampling), std::move(scrape), std::ref(live_state), std::move(publish)) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return published_; });
}

Agent::~Agent() {
  request([](Requests& requests) { requests.stop = true; });
  thread_.join();
}

template <class Change>
void Agent::request(Change change) {
  {
    const std::lock_guard lock(mutex_);
    change(requests_);
    requests_.wants_scrape = true;
  }
  changed_.notify_all();
}

void Agent::set_released(bool released) {
  request([&](Requests& requests) { requests.released = released; });
}

void Agent::reload(std::vector<Counter> counters, std::vector<WatchGroup> groups) {
  request([&](Requests& requests) {
    requests.counters = std::move(counters);
    requests.groups = std::move(groups);
    requests.reload_succeeded = true;
  });
}

void Agent::note_failed_reload() {
  request([](Requests& requests) { requests.reload_succeeded = false; });
}

Agent::Requests Agent::sleep_until(TimePoint time) {
  std::unique_lock lock(mutex_);
  // The constructor waits for the end of the loop's first pass.
  if (!published_) {
    published_ = true;
    changed_.notify_all();
  }
  changed_.wait_until(lock, time, [&] { return requests_.wants_scrape; });
  Requests requests = requests_;
  requests_.wants_scrape = false;
  requests_.counters.reset();
  requests_.groups.reset();
  return requests;
}

LiveState::Settings live_state_settings(const SamplingSettings& sampling) {
  LiveState::Settings live_state{.origin = {.host = sampling.hostname}, .prices = sampling.prices};
  live_state.name_process = [namer = std::make_shared<ProcessNamer>(Folder(sampling.root))](unsigned pid) {
    return namer->name(pid);
  };
  if (sampling.history_bytes > 0 && sampling.history_seconds > 0 && !sampling.once) {
    live_state.history = {StateFolder(sampling.data_dir, Folder(sampling.root)).history_to_write(), true,
                          sampling.history_bytes, sampling.history_seconds};
  }
  return live_state;
}

Result<std::string> scrape_once(const SamplingSettings& sampling, const ScrapeSettings& scrape) {
  constexpr Duration kRateSpan = 200ms;
  const TimePoint deadline = Clock::now() + std::max<Duration>(25s, 2 * sampling.effective_hang_timeout());
  Sampler sampler(sampling, [] {});
  LiveState live_state(live_state_settings(sampling));
  SnapshotMaker snapshots(sampling, live_state);
  sampler.read(Clock::now(), deadline);
  Frame frame = sampler.frame(Clock::now());
  if (!frame.gpus.empty()) {
    snapshots.observe(frame, FrameTiming::between_ticks, false);
    std::this_thread::sleep_for(kRateSpan);
    sampler.read(Clock::now(), std::max(deadline, Clock::now() + 1s));
    frame = sampler.frame(Clock::now());
    if (const Status selected = scrape.devices.check(frame.gpus); !selected) {
      return fail(selected.error());
    }
  }
  WorkloadWatch workloads(sampling.workloads, Folder(sampling.root));
  ServerWatch servers(sampling);
  // The kubelet's answer says what to ask the API server, and the processes say which servers to read.
  for (int round = 0; round < 2; ++round) {
    Frame trial = frame;
    workloads.annotate(trial);
    servers.annotate(trial);
    while ((workloads.is_busy() || servers.is_busy()) && Clock::now() < deadline) {
      std::this_thread::sleep_for(2ms);
    }
  }
  workloads.annotate(frame);
  servers.annotate(frame);
  snapshots.observe(frame, FrameTiming::end_of_interval, true);
  warn_of_faults(frame);
  sampler.describe_self(frame);
  return snapshots.render(std::move(frame), scrape);
}

}  // namespace gpusleuth
