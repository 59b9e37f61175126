#include "sources/node/asked_programs.hpp"

#include <algorithm>

#include "base/system/command_output.hpp"
#include "base/text.hpp"
#include "formats/paste/reader.hpp"

namespace gpusleuth {
namespace {

// The working folder leaves the path first, so that no torch.py there is run.
constexpr std::string_view kPytorchScript = R"(import sys
sys.path[:] = [p for p in sys.path if p]
import importlib.util, os, runpy
spec = importlib.util.find_spec("torch")
if spec and spec.origin:
    file = os.path.join(os.path.dirname(spec.origin), "version.py")
    if os.path.exists(file):
        built = runpy.run_path(file)
        print("torch version:", built.get("__version__"))
        print("torch.version.cuda:", built.get("cuda"), flush=True)
    import torch
    print("torch version:", torch.__version__)
    print("torch.cuda.device_count():", torch.cuda.device_count())
)";

Facts all_hosts_as_one(paste::ParsedFile parsed) {
  Facts facts;
  for (auto& [name, host] : parsed.hosts) {
    facts.absorb(std::move(host));
  }
  facts.host.clear();
  // What a tool prints as it fails is no job's.
  facts.jobs = {};
  return facts;
}

struct Answer {
  Facts facts;
  CommandEnd end;
  bool understood = false;
};

Result<Answer> ask(const std::vector<std::string>& command, const std::string& name, TimePoint deadline) {
  paste::Reader reader(name, unix_seconds());
  return run_command(command, deadline, [&](std::string_view bytes) { (void)reader.feed(bytes); })
      .map([&](CommandEnd end) {
        paste::ParsedFile parsed = reader.finish();
        const bool understood = !parsed.input.formats.empty();
        return Answer{all_hosts_as_one(std::move(parsed)), end, understood};
      });
}

}  // namespace

Result<Facts> ask_journal(double booted, std::optional<double> since, TimePoint deadline) {
  std::vector<std::string> command{"journalctl", "-k", "-b", "-q", "--no-pager", "-o", "short-monotonic"};
  if (since) {
    command.push_back(fmt::format("--since=@{:.0f}", std::max(*since, 0.0)));
  }
  auto answer = ask(command, "journalctl -k -b", deadline);
  if (!answer) {
    return fail("is not there");
  }
  if (answer->end.timed_out) {
    return fail("did not answer in time");
  }
  if (!answer->understood) {
    return fail("shows no kernel messages");
  }
  for (RepeatedEvent& event : answer->facts.events) {
    for (Moment* moment : {&event.first, &event.last}) {
      if (moment->uptime) {
        moment->time = booted + *moment->uptime;
      }
    }
  }
  return Facts{.events = std::move(answer->facts.events), .kernel_log = Evidence{"journalctl -k -b"}};
}

Result<Facts> read_agent_events(std::string_view scrape, std::optional<double> since) {
  if (!contains(scrape, "\ngpusleuth_build_info")) {
    return fail("is not gpusleuth");
  }
  paste::Reader reader("the agent's /metrics", unix_seconds(), since);
  (void)reader.feed(scrape);
  Facts told = all_hosts_as_one(reader.finish());
  Facts facts{.events = std::move(told.events), .kernel_log = std::move(told.kernel_log)};
  if (!facts.kernel_log) {
    facts.gaps.emplace_back(Gap{Layer::gpu}).text =
        "the agent cannot read the kernel log either, so only the Xids since its start are known";
  }
  return facts;
}

Facts ask_toolkit(TimePoint deadline) {
  auto answer = ask({"nvcc", "--version"}, "nvcc --version", deadline);
  if (answer) {
    return std::move(answer->facts);
  }
  return Facts();
}

std::vector<std::string> pytorch_command(const std::string& python) {
  return {python, "-B", "-c", std::string(kPytorchScript)};
}

Result<Facts> ask_pytorch(const std::string& python, TimePoint deadline) {
  return ask(pytorch_command(python), python, deadline).map([&](Answer answer) {
    Facts facts{.app = std::move(answer.facts.app)};
    if (facts.app.torch_devices) {
      return facts;
    }
    if (answer.end.timed_out) {
      facts.gaps.push_back(
          {Layer::app, fmt::format("PyTorch is slow to load; pass --python {} to wait for its device count", python)});
    } else if (facts.app.torch_version) {
      facts.gaps.push_back({Layer::app, "PyTorch fails to load"});
    }
    return facts;
  });
}

}  // namespace gpusleuth
