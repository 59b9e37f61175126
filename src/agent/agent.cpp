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

using Occasion = SnapshotMaker::Occasion;

constexpr Duration kLongestWait = 500ms;

// Says which ticks end a collect interval.
class Intervals {
 public:
  explicit Intervals(Duration interval) : interval_(interval) {}

  // The second tick does too, whatever the interval: it brings the first rates.
  Occasion classify(TimePoint tick) {
    if (++ticks_ > 2 && !cadence_.due(tick)) {
      return Occasion::tick;
    }
    if (ticks_ > 1) {
      cadence_.started(tick, interval_);
    }
    return Occasion::end_of_interval;
  }

 private:
  Duration interval_;
  Cadence cadence_;
  uint64_t ticks_ = 0;
};

}  // namespace

Agent::Agent(SamplingSettings sampling, ScrapeSettings scrape, NodeBoard& board, Publish publish)
    : thread_(&Agent::run, this, std::move(sampling), std::move(scrape), std::ref(board), std::move(publish)) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return published_; });
}

Agent::~Agent() {
  order([](Orders& orders) { orders.stop = true; });
  thread_.join();
}

template <class Change>
void Agent::order(Change change) {
  {
    const std::lock_guard lock(mutex_);
    change(orders_);
    orders_.pending = true;
  }
  changed_.notify_all();
}

void Agent::set_released(bool released) {
  order([&](Orders& orders) { orders.released = released; });
}

void Agent::reload(std::vector<Counter> counters, std::vector<WatchGroup> groups) {
  order([&](Orders& orders) {
    orders.counters = std::move(counters);
    orders.groups = std::move(groups);
    orders.reload_succeeded = true;
  });
}

void Agent::note_failed_reload() {
  order([](Orders& orders) { orders.reload_succeeded = false; });
}

Agent::Orders Agent::await_orders(TimePoint until) {
  std::unique_lock lock(mutex_);
  if (!std::exchange(published_, true)) {
    changed_.notify_all();
  }
  changed_.wait_until(lock, until, [&] { return orders_.pending; });
  Orders taken = orders_;
  orders_.pending = false;
  orders_.counters.reset();
  orders_.groups.reset();
  return taken;
}

void Agent::run(const SamplingSettings& sampling, ScrapeSettings scrape, NodeBoard& board, const Publish& publish) {
  Sampler sampler(sampling, [this] { order([](Orders& /*orders*/) {}); });
  SnapshotMaker snapshots(sampling, board);
  WorkloadWatch workloads(sampling.workloads, Folder(sampling.root));
  ServerWatch servers(sampling);
  ChangeLog changes;
  Intervals intervals(sampling.interval);
  const Duration period = sampling.tick();
  TimePoint next_tick = Clock::now();
  Duration longest_wait = kLongestWait;
  bool was_released = false;

  for (Orders orders; !orders.stop; orders = await_orders(next_tick)) {
    if (orders.counters && orders.groups) {
      scrape.counters = std::move(*orders.counters);
      snapshots.set_groups(*orders.groups);
    }
    if (std::exchange(was_released, orders.released) != orders.released) {
      sampler.set_released(orders.released);
    }
    Occasion occasion = Occasion::between_ticks;
    TimePoint time = Clock::now();
    if (time >= next_tick) {
      // Ticks that were missed are not made up for.
      time = next_tick + ((time - next_tick) / period * period);
      next_tick = time + period;
      if (sampler.claim(time)) {
        sampler.read(time, Clock::now() + std::exchange(longest_wait, std::min(period / 2, kLongestWait)));
        occasion = intervals.classify(time);
      }
    }
    if (occasion == Occasion::between_ticks && !orders.pending) {
      continue;
    }
    Frame frame = sampler.frame(time);
    workloads.annotate(frame);
    servers.annotate(frame);
    const bool new_state = changes.observe(frame, scrape.devices);
    if (snapshots.observe(frame, occasion, new_state) || orders.pending || orders.released) {
      sampler.describe_self(frame);
      add(frame.samples, Metric::reload_successful, orders.reload_succeeded ? 1 : 0);
      publish(snapshots.render(std::move(frame), scrape));
    }
  }
}

NodeBoard::Settings live_board(const SamplingSettings& sampling) {
  NodeBoard::Settings board{.origin = {.host = sampling.hostname}, .prices = sampling.prices};
  board.name_process = [namer = std::make_shared<ProcessNamer>(Folder(sampling.root))](unsigned pid) {
    return namer->name(pid);
  };
  if (sampling.history_bytes > 0 && sampling.history_seconds > 0 && !sampling.once) {
    board.history = {StateFolder(sampling.data_dir, Folder(sampling.root)).history_to_write(), true,
                     sampling.history_bytes, sampling.history_seconds};
  }
  return board;
}

Result<std::string> scrape_once(const SamplingSettings& sampling, const ScrapeSettings& scrape) {
  constexpr Duration kRateSpan = 200ms;
  const TimePoint deadline = Clock::now() + std::max<Duration>(25s, 2 * sampling.effective_hang_timeout());
  Sampler sampler(sampling, [] {});
  NodeBoard board(live_board(sampling));
  SnapshotMaker snapshots(sampling, board);
  sampler.read(Clock::now(), deadline);
  Frame frame = sampler.frame(Clock::now());
  if (!frame.gpus.empty()) {
    snapshots.observe(frame, Occasion::between_ticks, false);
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
  snapshots.observe(frame, Occasion::end_of_interval, true);
  warn_of_faults(frame);
  sampler.describe_self(frame);
  return snapshots.render(std::move(frame), scrape);
}

}  // namespace gpusleuth
