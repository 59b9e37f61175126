#include "formats/paste/host_grouping.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace gpusleuth::paste {
namespace {

// A host has one answer to each of these, so a second would overwrite the first. Logs and tests add up.
constexpr std::string_view kListings =
    "nvidia-smi nvidia-smi-q nvidia-smi-xml nvidia-smi-topo nvidia-smi-topo-p2p nvlink-status nvlink-errors "
    "rocm-smi-json "
    "amd-smi-json dcgm-exporter ibstat ibv_devinfo rdma-link numactl gpusleuth-bundle";

std::string folder_of(const std::string& path) {
  return path.substr(0, path.rfind('/') == std::string::npos ? 0 : path.rfind('/'));
}

// AMD's tools and lspci give several listings under one format's name, so those are known by what they hold.
std::vector<std::string> listings_in(const Harvest& harvest, const Facts& facts) {
  std::vector<std::string> listings;
  std::ranges::copy_if(harvest.input.formats, std::back_inserter(listings),
                       [](const std::string& format) { return is_one_of(format, kListings); });
  if (std::ranges::any_of(facts.gpus,
                          [](const GpuFacts& gpu) { return gpu.vendor == Vendor::amd && gpu.get(Field::gpu_temp); })) {
    listings.push_back("temperatures of " + harvest.input.formats.front());
  }
  if (std::ranges::any_of(facts.pci, [](const auto& entry) { return entry.second.is_gpu() && entry.second.status; })) {
    listings.emplace_back("links");
  }
  return listings;
}

// The name under which each file's unnamed part goes; empty for the common host.
std::vector<std::string> name_apart(const std::vector<Harvest>& harvests) {
  std::map<std::string, std::vector<size_t>> files_with;
  for (size_t at = 0; at < harvests.size(); ++at) {
    if (const auto unnamed = harvests[at].hosts.find(""); unnamed != harvests[at].hosts.end()) {
      for (const std::string& listing : listings_in(harvests[at], unnamed->second)) {
        files_with[listing].push_back(at);
      }
    }
  }
  std::vector<std::string> names(harvests.size());
  std::set<std::string> host_folders;
  for (const auto& [listing, files] : files_with) {
    std::map<std::string, size_t> in_folder;
    for (const size_t at : files) {
      ++in_folder[folder_of(harvests[at].input.path)];
    }
    for (const size_t at : files) {
      const std::string folder = folder_of(harvests[at].input.path);
      if (in_folder[folder] > 1) {
        names[at] = harvests[at].input.path;
      } else if (files.size() > 1) {
        host_folders.insert(folder);
      }
    }
  }
  for (size_t at = 0; at < harvests.size(); ++at) {
    const std::string folder = folder_of(harvests[at].input.path);
    names[at] = names[at].empty() && host_folders.contains(folder) ? folder : names[at];
  }
  return names;
}

void rename(Harvest& harvest, const std::string& from, const std::string& to) {
  Facts facts = std::move(harvest.hosts.extract(from).mapped());
  facts.host = to;
  harvest.hosts[to].absorb(std::move(facts));
}

// All redacted bundles name one host. Even of the same host, a later bundle must not hide what an earlier one shows.
void keep_bundles_apart(std::vector<Harvest>& harvests) {
  std::map<std::string, std::vector<Harvest*>> by_host;
  for (Harvest& harvest : harvests) {
    if (std::ranges::count(harvest.input.formats, "gpusleuth-bundle") > 0 && !harvest.hosts.contains("")) {
      by_host[harvest.hosts.begin()->first].push_back(&harvest);
    }
  }
  for (const auto& [host, bundles] : by_host) {
    for (size_t at = 0; bundles.size() > 1 && at < bundles.size(); ++at) {
      rename(*bundles[at], host, fmt::format("{} ({})", host, bundles[at]->input.path));
    }
  }
}

std::set<std::string> hosts_tested_in(const Harvest& harvest) {
  std::set<std::string> hosts;
  for (const auto& [place, host] : harvest.tested_hosts) {
    hosts.insert(host);
  }
  return hosts;
}

void hand_out_tests(Harvest& harvest) {
  std::vector<CollectiveTest> tests = std::exchange(harvest.hosts[""].collective_tests, {});
  for (size_t at = 0; at < tests.size(); ++at) {
    const std::string& host = harvest.tested_hosts[at];
    harvest.hosts[host].collective_tests.push_back(std::move(tests[at]));
  }
  if (harvest.hosts[""].collective_tests.empty() && harvest.input.formats.size() == 1) {
    harvest.hosts.erase("");
  }
}

// A test names its host, but often a container's. So that counts only where it tells tests from each other.
void keep_tests_apart(std::vector<Harvest>& harvests) {
  std::set<std::string> all;
  for (const Harvest& harvest : harvests) {
    all.merge(hosts_tested_in(harvest));
  }
  if (all.size() < 2) {
    return;
  }
  const std::vector<std::string> apart = name_apart(harvests);
  for (size_t at = 0; at < harvests.size(); ++at) {
    const std::set<std::string> own = hosts_tested_in(harvests[at]);
    if (own.size() > 1) {
      hand_out_tests(harvests[at]);
    } else if (own.size() == 1 && apart[at].empty()) {
      rename(harvests[at], "", *own.begin());
    }
  }
}

}  // namespace

std::vector<Facts> group_by_host(std::vector<Harvest> harvests) {
  keep_bundles_apart(harvests);
  keep_tests_apart(harvests);
  const std::vector<std::string> apart = name_apart(harvests);
  std::map<std::string, std::set<std::string>> named_in;  // by the name of a group of files
  for (size_t at = 0; at < harvests.size(); ++at) {
    for (const auto& [name, facts] : harvests[at].hosts) {
      if (!name.empty()) {
        named_in[apart[at]].insert(name);
      }
    }
  }
  std::map<std::string, Facts> hosts;
  for (size_t at = 0; at < harvests.size(); ++at) {
    for (auto& [name, facts] : harvests[at].hosts) {
      const std::set<std::string>& named = named_in[apart[at]];
      const std::string fallback = named.size() == 1 ? *named.begin() : apart[at];
      facts.host = name.empty() ? fallback : name;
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
