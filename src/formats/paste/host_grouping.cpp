#include "formats/paste/host_grouping.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace gpusleuth::paste {
namespace {

// A host has only one listing in each of these formats, so a second would overwrite the first. Logs and tests add up.
constexpr std::string_view kListings =
    "nvidia-smi nvidia-smi-q nvidia-smi-xml nvidia-smi-topo nvidia-smi-topo-p2p nvlink-status nvlink-errors "
    "rocm-smi-json gpustat top free "
    "amd-smi-json dcgm-exporter ibstat ibv_devinfo rdma-link numactl gpusleuth-bundle";

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string::npos) {
    return "";
  }
  return path.substr(0, slash);
}

// AMD's tools and lspci give several listings under one format's name, so those are known by what they hold.
std::vector<std::string> listings_in(const ParsedFile& parsed, const Facts& facts) {
  std::vector<std::string> listings;
  std::ranges::copy_if(parsed.input.formats, std::back_inserter(listings),
                       [](const std::string& format) { return is_one_of(format, kListings); });
  if (std::ranges::any_of(facts.gpus,
                          [](const GpuFacts& gpu) { return gpu.vendor == Vendor::amd && gpu.get(Field::gpu_temp); })) {
    listings.push_back("temperatures of " + parsed.input.formats.front());
  }
  if (std::ranges::any_of(facts.pci, [](const auto& entry) { return entry.second.is_gpu() && entry.second.status; })) {
    listings.emplace_back("links");
  }
  return listings;
}

// Returns, for each file, the name that its output gets if that names no host. It is empty if nothing shows that the
// file is of another host than the rest.
std::vector<std::string> stand_in_names(const std::vector<ParsedFile>& files) {
  std::map<std::string, std::vector<size_t>> files_with;
  for (size_t at = 0; at < files.size(); ++at) {
    if (const auto unnamed = files[at].hosts.find(""); unnamed != files[at].hosts.end()) {
      for (const std::string& listing : listings_in(files[at], unnamed->second)) {
        files_with[listing].push_back(at);
      }
    }
  }
  std::vector<std::string> names(files.size());
  std::set<std::string> host_folders;
  for (const auto& [listing, indexes] : files_with) {
    std::map<std::string, size_t> in_folder;
    for (const size_t at : indexes) {
      ++in_folder[folder_of(files[at].input.path)];
    }
    for (const size_t at : indexes) {
      const std::string folder = folder_of(files[at].input.path);
      if (in_folder[folder] > 1) {
        names[at] = files[at].input.path;
      } else if (indexes.size() > 1) {
        host_folders.insert(folder);
      }
    }
  }
  for (size_t at = 0; at < files.size(); ++at) {
    const std::string folder = folder_of(files[at].input.path);
    if (names[at].empty() && host_folders.contains(folder)) {
      names[at] = folder;
    }
  }
  return names;
}

void rename_host(ParsedFile& parsed, const std::string& from, const std::string& to) {
  Facts facts = std::move(parsed.hosts.extract(from).mapped());
  facts.host = to;
  parsed.hosts[to].absorb(std::move(facts));
}

// All redacted bundles name one host. Even of the same host, a later bundle must not hide what an earlier one shows.
void keep_bundles_apart(std::vector<ParsedFile>& files) {
  std::map<std::string, std::vector<ParsedFile*>> by_host;
  for (ParsedFile& parsed : files) {
    if (std::ranges::count(parsed.input.formats, "gpusleuth-bundle") > 0 && !parsed.hosts.contains("")) {
      by_host[parsed.hosts.begin()->first].push_back(&parsed);
    }
  }
  for (const auto& [host, bundles] : by_host) {
    for (size_t at = 0; bundles.size() > 1 && at < bundles.size(); ++at) {
      rename_host(*bundles[at], host, fmt::format("{} ({})", host, bundles[at]->input.path));
    }
  }
}

std::set<std::string> hosts_tested_in(const ParsedFile& parsed) {
  std::set<std::string> hosts;
  for (const auto& [place, host] : parsed.tested_hosts) {
    hosts.insert(host);
  }
  return hosts;
}

// Moves each test that ran on one host to that host.
void distribute_tests(ParsedFile& parsed) {
  std::vector<CollectiveTest> tests = std::exchange(parsed.hosts[""].collective_tests, {});
  for (size_t at = 0; at < tests.size(); ++at) {
    const std::string& host = parsed.tested_hosts[at];
    parsed.hosts[host].collective_tests.push_back(std::move(tests[at]));
  }
  if (parsed.hosts[""].collective_tests.empty() && parsed.input.formats.size() == 1) {
    parsed.hosts.erase("");
  }
}

// A collective test names its host, but that is often a container's name. So it is used only if the tests name at
// least two hosts.
void keep_tests_apart(std::vector<ParsedFile>& files) {
  std::set<std::string> all;
  for (const ParsedFile& parsed : files) {
    all.merge(hosts_tested_in(parsed));
  }
  if (all.size() < 2) {
    return;
  }
  const std::vector<std::string> stand_ins = stand_in_names(files);
  for (size_t at = 0; at < files.size(); ++at) {
    const std::set<std::string> own = hosts_tested_in(files[at]);
    if (own.size() > 1) {
      distribute_tests(files[at]);
    } else if (own.size() == 1 && stand_ins[at].empty()) {
      rename_host(files[at], "", *own.begin());
    }
  }
}

}  // namespace

std::vector<Facts> group_by_host(std::vector<ParsedFile> files) {
  keep_bundles_apart(files);
  keep_tests_apart(files);
  const std::vector<std::string> stand_ins = stand_in_names(files);
  std::map<std::string, std::set<std::string>> named_in;  // the hosts that files name, by those files' stand-in name
  for (size_t at = 0; at < files.size(); ++at) {
    for (const auto& [name, facts] : files[at].hosts) {
      if (!name.empty()) {
        named_in[stand_ins[at]].insert(name);
      }
    }
  }
  std::map<std::string, Facts> hosts;
  for (size_t at = 0; at < files.size(); ++at) {
    for (auto& [name, facts] : files[at].hosts) {
      const std::set<std::string>& named = named_in[stand_ins[at]];
      if (!name.empty()) {
        facts.host = name;
      } else if (named.size() == 1) {
        facts.host = *named.begin();
      } else {
        facts.host = stand_ins[at];
      }
      Facts& host = hosts[facts.host];
      host.absorb(std::move(facts));
    }
  }
  std::vector<Facts> grouped;
  grouped.reserve(hosts.size());
  for (auto& [name, facts] : hosts) {
    grouped.push_back(std::move(facts));
  }
  return grouped;
}

}  // namespace gpusleuth::paste
