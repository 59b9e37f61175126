// Reads a fleet from files and folders, and works out which node each of them describes.

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "fleet/fleet_diagnoser.hpp"
#include "fleet/outliers/outliers.hpp"
#include "gather/gatherer.hpp"
#include "intake/diagnose_inputs.hpp"
#include "store/recording/recording.hpp"

namespace gpusleuth::gather {
namespace {

bool is_folder(const std::string& path) { return path != "-" && Folder(path).exists("."); }

// The file's name without its folder and its usual endings.
std::string stem_of(std::string name) {
  name = Folder(name).path();
  name.erase(0, name.rfind('/') + 1);
  for (size_t dot = name.rfind('.');
       dot != std::string::npos && dot > 0 &&
       is_one_of(lower_case(name.substr(dot + 1)), "txt log out gz tar tgz zip json xml csv tsv db prom");
       dot = name.rfind('.')) {
    name.erase(dot);
  }
  return name;
}

// Returns whether the input holds nothing but what a job has printed.
bool is_only_job_output(std::span<const Input> inputs) {
  return !inputs.empty() && std::ranges::all_of(inputs, [](const Input& input) {
    const auto is_of_job = [](const std::string& format) { return is_one_of(format, "job-log nccl-log"); };
    return std::ranges::count(input.formats, "job-log") > 0 && std::ranges::all_of(input.formats, is_of_job);
  });
}

// Recognises a tar archive, plain or gzipped.
bool starts_like_tar(std::string_view start) {
  bool has_member = false;
  const auto note_member = [&](std::string_view name, const ByteSource& /*content*/) -> Status {
    has_member = !name.empty();
    return fail("only the first is needed");
  };
  return is_packed(start) &&
         !unpack([&]() -> Result<std::string_view> { return std::exchange(start, {}); }, note_member) && has_member;
}

// A file or a folder that is one node's, unless it names several.
struct Entry {
  std::string path;
  Intake intake;
  std::string host;  // that its readings name, if they name one
};

class FileGatherer final : public Gatherer {
 public:
  FileGatherer(FileSettings settings, fleet::FleetState& fleet_state)
      : settings_(std::move(settings)), fleet_state_(fleet_state) {
    if (settings_.paths.size() == 1) {
      fleet_state_.source = settings_.paths.front();
    } else {
      fleet_state_.source = counted(static_cast<double>(settings_.paths.size()), "input");
    }
  }

  Status refresh() override {
    std::vector<Entry> entries;
    for (const std::string& path : list_entries()) {
      if (Status opened = open_entry(path, entries); !opened) {
        return opened;
      }
    }
    const fleet::FleetState before = fleet_state_;
    std::optional<fleet::FleetDiagnoser> diagnosers;
    const auto start = [&] {
      fleet_state_ = before;
      diagnosers.emplace(fleet_state_);
    };
    Status status = join_readings(entries).play(start, [&](const Point& point) { diagnosers->observe(point); });
    for (auto entry = entries.begin(); status && entry != entries.end(); ++entry) {
      status = finish_entry(*entry);
    }
    if (!status) {
      return status;
    }
    judge(*diagnosers);
    if (fleet_state_.nodes.empty()) {
      const auto noted = std::ranges::find_if(
          fleet_state_.inputs, [](const Input& one) { return !one.formats.empty() && !one.notes.empty(); });
      if (noted == fleet_state_.inputs.end()) {
        return fail("{} is not output that gpusleuth knows", fleet_state_.source);
      }
      return fail("nothing of {} could be judged: {}", noted->path, noted->notes.front());
    }
    return {};
  }

 private:
  // Each file or folder directly inside a given folder describes one node, unless the given folder is itself a bundle.
  [[nodiscard]] std::vector<std::string> list_entries() const {
    std::vector<std::string> all;
    for (const std::string& path : settings_.paths) {
      const Folder folder(path);
      if (!is_folder(path) || folder.exists(kBundleFacts) ||
          (settings_.paths.size() > 1 && !holds_folders_or_packs(folder))) {
        all.push_back(path);
        continue;
      }
      for (const std::string& name : folder.list()) {
        if (!name.starts_with('.') && !name.ends_with("-journal")) {
          all.push_back(folder.path(name));
        }
      }
    }
    return all;
  }

  static bool holds_folders_or_packs(const Folder& folder) {
    return std::ranges::any_of(folder.list(), [&](const std::string& name) {
      constexpr size_t kEnoughToTell = 65536;
      const std::string start = folder.start_of(name, kEnoughToTell);
      return is_folder(folder.path(name)) || starts_like_recording(start) || starts_like_tar(start);
    });
  }

  // Appends an entry that has readings over time to `entries`. Any other is read to its end and closed at once.
  Status open_entry(const std::string& path, std::vector<Entry>& entries) {
    auto intake = Intake::open({&path, 1}, {.series = {settings_.since, settings_.until}});
    if (!intake) {
      return fail(intake.error());
    }
    const auto host = intake->series().find_sole_host();
    if (!host) {
      return fail(host.error());
    }
    Entry entry{path, std::move(*intake), *host};
    if (entry.intake.series().empty()) {
      return finish_entry(entry);
    }
    if (const std::set<std::string> named = entry.intake.named_hosts(); entry.host.empty() && named.size() == 1) {
      entry.host = *named.begin();
    }
    hosts_with_readings_.insert(entry.host);
    entries.push_back(std::move(entry));
    return {};
  }

  SeriesInputs join_readings(std::vector<Entry>& entries) {
    hosts_with_readings_.erase("");
    SeriesInputs all({settings_.since, settings_.until});
    for (Entry& entry : entries) {
      if (entry.host.empty()) {
        const std::string stem = stem_of(entry.path);
        entry.host = node_of(stem, stem);
      }
      all.add(entry.intake.series(), entry.host);
    }
    return all;
  }

  // Returns the node's name for a bundle. Two bundles that name the same host count as two nodes, since all redacted
  // bundles do. Each then gets its file's name added.
  std::string name_bundle(const std::string& host, const std::string& path) {
    std::vector<std::string>& paths = bundles_[host];
    paths.push_back(path);
    const auto name_apart = [&](const std::string& of) { return fmt::format("{} ({})", host, stem_of(of)); };
    if (paths.size() == 2) {
      facts_[name_apart(paths.front())] = std::move(facts_.extract(host).mapped());
    }
    if (paths.size() == 1) {
      return host;
    }
    if (facts_.contains(name_apart(path))) {
      return fmt::format("{} ({})", host, path);
    }
    return name_apart(path);
  }

  void note_dropped_parts(const Entry& entry, const Intake::Contents& contents) {
    std::set<std::string> hosts{entry.host, stem_of(entry.path)};
    for (const Facts& facts : contents.hosts) {
      hosts.insert(facts.host);
    }
    for (const Input& input : contents.inputs) {
      if (input.is_incomplete) {
        std::ranges::for_each(hosts, [&](const std::string& host) { partly_read_[host].push_back(input); });
      }
    }
  }

  Status finish_entry(Entry& entry) {
    return entry.intake.finish().map([&](Intake::Contents contents) {
      const bool is_bundle = std::ranges::any_of(contents.inputs, [](const Input& input) {
        return std::ranges::count(input.formats, "gpusleuth-bundle") > 0;
      });
      // An empty file, or one with only an error of ssh, may stand for a node of which nothing is known.
      if (!is_understood(contents.inputs)) {
        std::ranges::for_each(contents.inputs, [](Input& input) { input.is_incomplete = true; });
      }
      note_dropped_parts(entry, contents);
      const bool is_job_log = is_only_job_output(contents.inputs);
      std::ranges::move(contents.inputs, std::back_inserter(inputs_));
      agent_reports_.merge(contents.agent_reports);
      for (Facts& facts : contents.hosts) {
        if (!facts.host.empty() && !facts.host.starts_with(entry.path)) {
          std::string name = facts.host;
          if (is_bundle) {
            name = name_bundle(facts.host, entry.path);
          }
          facts_[name].absorb(std::move(facts));
        } else if (facts.host.empty() && !entry.host.empty()) {
          facts_[entry.host].absorb(std::move(facts));
        } else {
          add_unnamed(entry, std::move(facts), contents.tested_hosts, is_job_log);
        }
      }
    });
  }

  // Keeps facts that name no node under their file's name, until all nodes are known.
  void add_unnamed(const Entry& entry, Facts facts, const std::set<std::string>& tested_hosts, bool is_job_log) {
    const std::string stem = stem_of(facts.host.empty() ? entry.path : facts.host);
    unnamed_[stem].absorb(std::move(facts));
    if (tested_hosts.size() == 1) {
      tested_[stem] = *tested_hosts.begin();
    }
    if (!is_job_log) {
      stems_of_nodes_.insert(stem);
    }
  }

  // Returns the known node whose name the file's starts with, as n1 for n1-ib.txt.
  [[nodiscard]] std::string node_of(const std::string& stem, const std::string& otherwise) const {
    for (size_t end = stem.size(); end != std::string::npos && end > 0; end = stem.find_last_of("-_.", end - 1)) {
      if (facts_.contains(stem.substr(0, end)) || hosts_with_readings_.contains(stem.substr(0, end))) {
        return stem.substr(0, end);
      }
    }
    return otherwise;
  }

  // Gives the facts of each unnamed file to the node that its name points to, or else makes it a node or a job log.
  void place_unnamed() {
    const auto place = [&](const std::string& stem, const std::string& otherwise) {
      std::string name = node_of(stem, otherwise);
      if (stems_of_nodes_.contains(stem)) {
        job_logs_.erase(name);
      } else if (job_logs_.contains(name) || (!facts_.contains(name) && !hosts_with_readings_.contains(name))) {
        // Each log is its own job: train-2.log is not a part of train.log.
        name = stem;
        job_logs_.insert(name);
      }
      facts_[name].absorb(std::move(unnamed_.extract(stem).mapped()));
    };
    // The host that a test's output names is used only if the names differ, since containers may all have the same.
    if (std::ranges::any_of(tested_, [&](const auto& entry) { return entry.second != tested_.begin()->second; })) {
      std::ranges::for_each(tested_, [&](const auto& entry) { place(entry.first, entry.second); });
    }
    while (!unnamed_.empty()) {
      const std::string stem = unnamed_.begin()->first;
      place(stem, stem);
    }
  }

  // Compares each node's tests with those of similar nodes and with the whole network, and concludes.
  void judge(fleet::FleetDiagnoser& diagnosers) {
    hosts_with_readings_ = diagnosers.hosts();
    place_unnamed();
    std::vector<Facts> hosts;
    for (auto& [name, facts] : facts_) {
      hosts.emplace_back(std::move(facts)).host = name;
    }
    match_hosts(hosts, hosts_with_readings_);
    fleet::set_baselines(hosts);
    const auto network = std::make_shared<const doctor::RdmaNetwork>(doctor::describe_rdma_network(hosts));
    for (Facts& facts : hosts) {
      Diagnoser& diagnoser = diagnosers.diagnoser_of(facts.host);
      diagnoser.set_facts(std::move(facts), network);
    }
    for (auto& [host, report] : agent_reports_) {
      diagnosers.diagnoser_of(host).set_agent_report(host, std::move(report));
    }
    for (const std::string& host : hosts_with_readings_) {
      if (partly_read_.contains(host)) {
        diagnosers.diagnoser_of(host).set_inputs(partly_read_.at(host));
      }
    }
    diagnosers.finish();
    fleet_state_.inputs = std::move(inputs_);
    for (auto& [name, node] : fleet_state_.nodes) {
      constexpr double kLongestSilence = 900;
      node.has_left = node.time < fleet_state_.end - kLongestSilence;
      node.is_partly_read = partly_read_.contains(name);
      node.is_job_log = job_logs_.contains(name);
    }
  }

  FileSettings settings_;
  fleet::FleetState& fleet_state_;
  std::vector<Input> inputs_;
  std::map<std::string, std::vector<Input>> partly_read_;  // by the nodes that they may be of
  AgentReports agent_reports_;
  std::set<std::string> hosts_with_readings_;
  std::map<std::string, Facts> facts_;                       // by node
  std::map<std::string, std::vector<std::string>> bundles_;  // their paths, by the host that they name
  std::map<std::string, Facts> unnamed_;                     // by their file's stem
  std::map<std::string, std::string> tested_;                // the host that such a file's tests name
  std::set<std::string> stems_of_nodes_;                     // those of `unnamed_` that hold more than a job's output
  std::set<std::string> job_logs_;  // the names in `facts_` that stand for a job's log and not for a node
};

}  // namespace

std::unique_ptr<Gatherer> from_files(FileSettings settings, fleet::FleetState& fleet_state) {
  return std::make_unique<FileGatherer>(std::move(settings), fleet_state);
}

}  // namespace gpusleuth::gather
