#include "agent/node/node_check.hpp"

#include <algorithm>
#include <future>
#include <thread>

#include "agent/sampling/sampler.hpp"
#include "analysis/live/live_facts.hpp"
#include "base/strings/timestamp.hpp"
#include "client/http_client.hpp"
#include "doctor/counter_growth.hpp"
#include "sources/host/kernel_log_reader.hpp"
#include "sources/node/asked_programs.hpp"
#include "sources/node/gpu_users.hpp"
#include "sources/node/node_facts.hpp"

namespace gpusleuth {
namespace {

constexpr Duration kBetweenReadings = 300ms;
constexpr Duration kPytorchGrace = 900ms;
// With less time than this, a driver that has not answered may only be slow.
constexpr Duration kFairWait = 900ms;

// Runs the work on a thread that is left behind if it hangs, so the work must own all that it uses.
template <class Work>
auto start(Work work) {
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

// Returns nothing if the work was never started, or has not finished by the deadline.
template <class T>
std::optional<T> await(std::future<T>& result, TimePoint deadline) {
  if (result.valid() && result.wait_until(deadline) == std::future_status::ready) {
    return result.get();
  }
  return std::nullopt;
}

const SourceStatus& status_of(const Frame& frame, std::string_view name) {
  return *std::ranges::find(frame.sources, name, &SourceStatus::name);
}

// Asks the journal, and then a running agent, for the events that /dev/kmsg does not give. `log_start` is set if the
// log can be read but has lost its beginning.
Facts find_events_elsewhere(const NodeCheckOptions& options, std::optional<double> log_start, TimePoint deadline) {
  auto journal = ask_journal(boot_time(Folder(options.root)), options.since, deadline);
  if (journal) {
    return std::move(*journal);
  }
  auto agent = fetch_scrape(options.agent, std::min<Duration>(deadline - Clock::now(), 2s))
                   .and_then([&](const std::string& scrape) { return read_agent_events(scrape, options.since); });
  if (agent) {
    return std::move(*agent);
  }
  if (log_start) {
    return {.gaps = {{Layer::gpu,
                      fmt::format("the kernel has overwritten what it logged in its first {}, and the journal {}",
                                  rough_duration(*log_start), journal.error().message)}}};
  }
  return {
      .gaps = {{Layer::gpu, fmt::format("Xids and amdgpu's events are unchecked: /dev/kmsg cannot be read, the journal "
                                        "{}, and an agent on port {} {}. "
                                        "Run this as root, or in the group systemd-journal",
                                        journal.error().message, options.agent.port, agent.error().message)}}};
}

Result<Facts> read_application(const NodeCheckOptions& options, TimePoint deadline) {
  Facts facts;
  // A probe's own limits are not a job's.
  if (options.is_gate && !options.pid && options.python.empty()) {
    return facts;
  }
  if (const Status status = read_process_setting(Folder(options.root), options.pid, facts); !status) {
    return fail_at("--pid", status.error());
  }
  if (!options.pid && !options.is_gate) {
    facts.absorb(ask_toolkit(std::min(deadline, Clock::now() + 2s)));
  }
  if (!options.python.empty()) {
    auto torch = ask_pytorch(options.python, deadline);
    if (!torch) {
      return fail_at("--python", torch.error());
    }
    facts.absorb(std::move(*torch));
  } else if (!options.pid && !options.is_gate) {
    facts.absorb(ask_pytorch("python3", std::min(deadline, Clock::now() + kPytorchGrace)).value_or(Facts()));
  }
  return facts;
}

// A driver that is still silent at the deadline has not yet been declared down by its supervisor.
void note_silence(const Frame& frame, Duration waited, Facts& facts) {
  for (const Vendor vendor : {Vendor::nvidia, Vendor::amd}) {
    const SourceStatus& source = status_of(frame, name_of(vendor));
    if (source.state != SourceState::starting && !source.busy) {
      continue;
    }
    if (waited >= kFairWait) {
      facts.add(DriverProblem{
          DriverProblem::Kind::no_answer,
          {vendor == Vendor::amd ? "amdgpu" : "NVML", 0, "no answer in " + rough_duration(to_seconds(waited))}});
    } else {
      facts.confined = true;
      facts.expected_gpus.reset();
      facts.gaps.push_back({Layer::gpu, "--timeout left the driver too little time"});
    }
  }
}

// Reads until every source has settled. One read may not do: the supervisor needs two rounds of errors to mark a GPU
// down, and after a hang its next helper starts a moment later.
Frame read_gpus(Sampler& sampler, LiveFacts& live, TimePoint deadline) {
  Frame frame;
  const auto unsettled = [](const SourceStatus& source) {
    return source.state == SourceState::starting || source.busy;
  };
  do {
    sampler.read(Clock::now(), deadline);
    frame = sampler.frame(Clock::now());
    live.add_events(frame);
    if (std::ranges::none_of(frame.sources, unsettled)) {
      break;
    }
    std::this_thread::sleep_for(10ms);
  } while (Clock::now() < deadline);
  return frame;
}

// Starts to look for events elsewhere if the kernel log cannot be read, or has lost its beginning.
std::future<Facts> start_finding_lost_events(const NodeCheckOptions& options, const Frame& frame, TimePoint deadline) {
  const SourceState log_state = status_of(frame, "kernel_log").state;
  std::optional<double> log_start;
  if (log_state == SourceState::up && !frame.gpus.empty()) {
    log_start = start_of_wrapped_log(Folder(options.root));
  }
  if (log_start) {
    deadline = std::min(deadline, Clock::now() + 3s);
  } else if (log_state != SourceState::down) {
    return {};
  }
  return start([options, log_start, deadline] { return find_events_elsewhere(options, log_start, deadline); });
}

// Notes in `facts` how the error counters have grown since the last run, and saves them for the next. Counters that
// `memory` lacks are compared with `earliest`.
void compare_counters(const NodeCheckOptions& options, PreviousReadings memory, Facts earliest, TimePoint deadline,
                      Facts& facts) {
  const Folder root(options.root);
  const double booted = boot_time(root);
  memory.shift(clock_step(memory.booted.value_or(booted), booted));
  memory.booted = booted;
  PreviousReadings baseline;
  doctor::compare_with_previous_readings(earliest, baseline, 0);
  memory.counters.merge(baseline.counters);
  doctor::compare_with_previous_readings(facts, memory, 0);
  if (!options.remembers || (memory.counters.empty() && memory.gpus.empty())) {
    return;
  }
  auto saved =
      start([state = StateFolder(options.data_dir, root), kept = std::move(memory)] { return state.remember(kept); });
  if (const Status status = await(saved, deadline).value_or(fail("its folder does not answer")); !status) {
    facts.gaps.push_back({Layer::pcie, fmt::format("counters cannot be kept for the next run: {}; pass --data-dir",
                                                   status.error().message)});
  }
}

}  // namespace

Result<std::string> fetch_scrape(const HostPort& agent, Duration timeout) {
  constexpr size_t kLargestScrape = size_t{32} << 20U;
  Url url{.host = agent.host, .port = agent.port};
  if (url.host.empty()) {
    url.host = "127.0.0.1";
  }
  HttpClient client(url, {.timeout = timeout, .largest_reply = kLargestScrape});
  auto reply = client.get("/metrics");
  if (!reply) {
    return fail("does not answer");
  }
  if (reply->status != 200) {
    return fail("answers /metrics with status {}", reply->status);
  }
  return std::move(reply->body);
}

Result<Facts> check_node(const NodeCheckOptions& options) {
  const TimePoint started = Clock::now();
  // The rest of the timeout is left for collecting late answers, and for printing.
  const TimePoint deadline = started + options.timeout - std::min<Duration>(options.timeout / 20, 200ms);
  const Folder root(options.root);

  // Whatever may hang starts first, each on a thread of its own.
  const auto read_node = [root] { return read_node_facts(root); };
  auto node_before = start(read_node);
  auto application = start([options, deadline] { return read_application(options, deadline); });
  const StateFolder state(options.data_dir, root);
  auto saved_state = start([state] { return std::pair(state.memory(), state.acknowledgements()); });

  // The first reading.
  Sampler sampler({.root = options.root,
                   .hang_timeout = std::clamp<Duration>(options.timeout / 4, kFairWait, 5s),
                   .once = true,
                   .with_host = false},
                  [] {});
  LiveFacts live(options.since);
  Frame frame = read_gpus(sampler, live, deadline);
  const Duration waited = Clock::now() - started;
  std::future<Facts> other_events = start_finding_lost_events(options, frame, deadline);
  Facts before = live.update(frame);
  const auto node = await(node_before, deadline);
  before.absorb(node.value_or(Facts()));

  // The second reading shows which counters are growing.
  Facts facts = before;
  if (node && Clock::now() + (kBetweenReadings * 2) < deadline && !(before.gpus.empty() && before.ports.empty())) {
    std::this_thread::sleep_for(kBetweenReadings);
    auto node_after = start(read_node);
    frame = read_gpus(sampler, live, deadline);
    facts = live.update(frame);
    facts.absorb(await(node_after, deadline).value_or(*node));
  } else if (!node) {
    facts.gaps.push_back({Layer::pcie, "/sys did not answer in time"});
  }
  facts.host = options.hostname;
  facts.expected_gpus = options.expected_gpus;
  note_silence(frame, waited, facts);
  describe_gpu_users(root, facts);
  facts.absorb(await(other_events, deadline + 10ms).value_or(Facts()));
  if (status_of(frame, "kernel_log").state == SourceState::absent) {
    facts.gaps.push_back({Layer::gpu, "there is no kernel log under --root"});
  }

  const auto setting = await(application, deadline + 10ms)
                           .value_or(Facts{.gaps = {{Layer::app, "the job's files did not answer in time"}}});
  if (!setting && !options.is_gate) {
    return fail(setting.error());
  }
  if (setting) {
    facts.absorb(*setting);
  } else {
    facts.gaps.push_back({Layer::app, setting.error().message});
  }

  auto [memory, acknowledged] =
      await(saved_state, deadline + 20ms).value_or(std::pair<PreviousReadings, Acknowledgements>());
  facts.acknowledged = std::move(acknowledged);
  if (options.earlier) {
    before = *options.earlier;
  }
  compare_counters(options, std::move(memory), std::move(before), started + options.timeout, facts);
  return facts;
}

}  // namespace gpusleuth
