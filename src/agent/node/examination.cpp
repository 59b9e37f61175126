#include "agent/node/examination.hpp"

#include <algorithm>
#include <future>
#include <thread>

#include "agent/sampling/sampler.hpp"
#include "analysis/live/live_facts.hpp"
#include "base/strings/timestamp.hpp"
#include "client/http_client.hpp"
#include "doctor/history.hpp"
#include "sources/host/kernel_log_reader.hpp"
#include "sources/node/asked_programs.hpp"
#include "sources/node/gpu_users.hpp"
#include "sources/node/node_facts.hpp"

namespace gpusleuth {
namespace {

constexpr Duration kBetweenLooks = 300ms;
constexpr Duration kPytorchGrace = 900ms;
// With less time than this, a driver that has not answered may only be slow.
constexpr Duration kFairWait = 900ms;

// On a thread that is left behind if it hangs, so the work must own all that it uses.
template <class Work>
auto start(Work work) {
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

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

Facts find_events_elsewhere(const Examination& plan, std::optional<double> log_start, TimePoint deadline) {
  auto journal = ask_journal(boot_time(Folder(plan.root)), plan.since, deadline);
  if (journal) {
    return std::move(*journal);
  }
  auto agent = fetch_scrape(plan.agent, std::min<Duration>(deadline - Clock::now(), 2s))
                   .and_then([&](const std::string& scrape) { return read_agent_events(scrape, plan.since); });
  if (agent) {
    return std::move(*agent);
  }
  if (log_start) {
    return {.gaps = {{Layer::gpu,
                      fmt::format("the kernel has overwritten what it logged in its first {}, and the journal {}",
                                  rough_duration(*log_start), journal.error().message)}}};
  }
  return {.gaps = {{Layer::gpu, fmt::format("Xids and amdgpu's events are unchecked: /dev/kmsg is closed, the journal "
                                            "{}, and an agent on port {} {}. "
                                            "Run this as root, or in the group systemd-journal",
                                            journal.error().message, plan.agent.port, agent.error().message)}}};
}

Result<Facts> read_application(const Examination& plan, TimePoint deadline) {
  Facts facts;
  // A probe's own limits are not a job's.
  if (plan.is_gate && !plan.pid && plan.python.empty()) {
    return facts;
  }
  if (const Status status = read_process_setting(Folder(plan.root), plan.pid, facts); !status) {
    return fail_at("--pid", status.error());
  }
  if (!plan.pid && !plan.is_gate) {
    facts.absorb(ask_toolkit(std::min(deadline, Clock::now() + 2s)));
  }
  if (!plan.python.empty() || (!plan.pid && !plan.is_gate)) {
    auto torch = plan.python.empty() ? ask_pytorch("python3", std::min(deadline, Clock::now() + kPytorchGrace))
                                     : ask_pytorch(plan.python, deadline);
    if (!torch && !plan.python.empty()) {
      return fail_at("--python", torch.error());
    }
    facts.absorb(torch.value_or(Facts()));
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

// One round of errors is no verdict for the supervisor, and after a hang its next helper starts a moment later.
Frame read_gpus(Sampler& sampler, LiveFacts& live, TimePoint deadline) {
  Frame frame;
  const auto unsettled = [](const SourceStatus& source) {
    return source.state == SourceState::starting || source.busy;
  };
  do {
    sampler.read(Clock::now(), deadline);
    frame = sampler.frame(Clock::now());
    live.take_events(frame);
  } while (std::ranges::any_of(frame.sources, unsettled) &&
           (std::this_thread::sleep_for(10ms), Clock::now() < deadline));
  return frame;
}

}  // namespace

Result<std::string> fetch_scrape(const HostPort& agent, Duration timeout) {
  constexpr size_t kLargestScrape = size_t{32} << 20U;
  HttpClient client({.host = agent.host.empty() ? "127.0.0.1" : agent.host, .port = agent.port},
                    {.timeout = timeout, .largest_reply = kLargestScrape});
  auto reply = client.get("/metrics");
  if (!reply || reply->status != 200) {
    return fail("{}", reply ? "gives no scrape" : "does not answer");
  }
  return std::move(reply->body);
}

Result<Facts> examine_node(const Examination& plan) {
  const TimePoint started = Clock::now();
  // The rest is for the kernel log's stand-ins, and for printing.
  const TimePoint deadline = started + plan.timeout - std::min<Duration>(plan.timeout / 20, 200ms);
  const Folder root(plan.root);
  const auto read_node = [root] { return read_node_facts(root); };
  auto node_before = start(read_node);
  auto application = start([plan, deadline] { return read_application(plan, deadline); });
  const StateFolder state(plan.data_dir, root);
  auto recalled = start([state] { return std::pair(state.memory(), state.acknowledgements()); });

  Sampler sampler({.root = plan.root,
                   .hang_timeout = std::clamp<Duration>(plan.timeout / 4, kFairWait, 5s),
                   .once = true,
                   .with_host = false},
                  [] {});
  LiveFacts live(plan.since);
  Frame frame = read_gpus(sampler, live, deadline);
  const Duration waited = Clock::now() - started;
  std::future<Facts> other_events;
  const SourceState log_state = status_of(frame, "kernel_log").state;
  const auto log_start =
      log_state == SourceState::up && !frame.gpus.empty() ? start_of_wrapped_log(root) : std::nullopt;
  if (log_state == SourceState::down || log_start) {
    other_events = start([plan, log_start, until = log_start ? std::min(deadline, Clock::now() + 3s) : deadline] {
      return find_events_elsewhere(plan, log_start, until);
    });
  }
  Facts before = live.look(frame);
  const auto node = await(node_before, deadline);
  before.absorb(node.value_or(Facts()));

  Facts facts = before;
  if (node && Clock::now() + (kBetweenLooks * 2) < deadline && !(before.gpus.empty() && before.ports.empty())) {
    std::this_thread::sleep_for(kBetweenLooks);
    auto node_after = start(read_node);
    frame = read_gpus(sampler, live, deadline);
    facts = live.look(frame);
    facts.absorb(await(node_after, deadline).value_or(*node));
  } else if (!node) {
    facts.gaps.push_back({Layer::pcie, "/sys did not answer in time"});
  }
  facts.host = plan.hostname;
  facts.expected_gpus = plan.expected_gpus;
  note_silence(frame, waited, facts);
  describe_gpu_users(root, facts);
  facts.absorb(await(other_events, deadline + 10ms).value_or(Facts()));
  if (status_of(frame, "kernel_log").state == SourceState::absent) {
    facts.gaps.push_back({Layer::gpu, "there is no kernel log under --root"});
  }

  const auto setting = await(application, deadline + 10ms)
                           .value_or(Facts{.gaps = {{Layer::app, "the job's files did not answer in time"}}});
  if (!setting && !plan.is_gate) {
    return fail(setting.error());
  }
  facts.absorb(setting ? *setting : Facts{.gaps = {{Layer::app, setting.error().message}}});

  auto [memory, acknowledged] = await(recalled, deadline + 20ms).value_or(std::pair<NodeMemory, Acknowledgements>());
  facts.acknowledged = std::move(acknowledged);
  const double booted = boot_time(root);
  memory.shift(clock_step(memory.booted.value_or(booted), booted));
  memory.booted = booted;
  // Without an earlier run, the first look is the baseline.
  NodeMemory first_look;
  Facts earliest = plan.earlier ? *plan.earlier : before;
  doctor::compare_with_memory(earliest, first_look, 0);
  memory.counters.merge(first_look.counters);
  doctor::compare_with_memory(facts, memory, 0);
  if (plan.remembers && !(memory.counters.empty() && memory.gpus.empty())) {
    auto saved = start([state, kept = std::move(memory)] { return state.remember(kept); });
    if (const Status status = await(saved, started + plan.timeout).value_or(fail("its folder does not answer"));
        !status) {
      facts.gaps.push_back({Layer::pcie, fmt::format("counters cannot be kept for the next run: {}; pass --data-dir",
                                                     status.error().message)});
    }
  }
  return facts;
}

}  // namespace gpusleuth
