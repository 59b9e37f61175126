// Rules about the links between the GPUs of a node: NVLink, xGMI, peer access and Fabric Manager.

#include <algorithm>

#include "base/text.hpp"
#include "doctor/host_check.hpp"

namespace gpusleuth::doctor {
namespace {

constexpr size_t kMeshLinks = 7;  // of an AMD board; the eighth is unused

// MIG turns NVLink off, and a virtual machine with one GPU has nobody to link to.
bool should_have_links(const Facts& facts, const GpuFacts& gpu) {
  const bool has_peers = facts.listed_gpus() > 1 || gpu.index > 0U || value_of(facts.attached_gpus) > 1;
  return has_peers && gpu.get(Field::mig_mode) != 1 && !gpu.get(GpuDetail::instances) &&
         (describe_model(gpu.model).on_board || (gpu.vendor == Vendor::amd && gpu.links.size() >= kMeshLinks));
}

std::string describe_down_links(const GpuFacts& gpu, const std::vector<unsigned>& down) {
  if (gpu.active_links() == 0) {
    return "none of its links is up";
  }
  const std::string_view verb = down.size() == 1 ? "is" : "are";
  return fmt::format("{} of its {} links {} down ({})", down.size(), gpu.links.size(), verb, join(down, ", "));
}

void judge_links(HostCheck& node, const GpuFacts& gpu) {
  std::vector<unsigned> down;
  std::vector<Evidence> evidence;
  for (const auto& [number, link] : gpu.links) {
    if (link.value == 0) {
      down.push_back(number);
      evidence.push_back(link.from);
    }
  }
  if (gpu.no_active_link) {
    evidence.push_back(*gpu.no_active_link);
  }
  const size_t active = gpu.active_links();
  size_t most = 0;    // active links on any GPU of this model
  size_t linked = 0;  // GPUs with an active link
  for (const GpuFacts& other : node.facts.gpus) {
    if (other.model == gpu.model) {
      most = std::max(most, other.active_links());
    }
    if (other.active_links() > 0) {
      ++linked;
    }
  }
  const bool on_board = should_have_links(node.facts, gpu);
  if (active > 0 || (on_board && !evidence.empty())) {
    node.checked(Layer::p2p, gpu.vendor == Vendor::amd ? "xGMI state" : "NVLink state");
  }
  // A card without a bridge has none up, and bridged cards leave the same ones unused.
  if (evidence.empty() || (gpu.vendor == Vendor::amd && active >= kMeshLinks) ||
      !(on_board || (active > 0 && active < most))) {
    return;
  }
  Finding& finding = node.report(Id::p2p_link_down, critical_if(on_board && active < most), gpu.subject(),
                                 describe_down_links(gpu, down), evidence);
  if (node.just_booted()) {
    downgrade_to_info(finding, Remedy::watch, kJustBooted);
  } else if (linked > 1 && active == most && !describe_model(gpu.model).switched) {
    downgrade_to_info(finding, Remedy::none,
                      "No other GPU here has more links up. That is normal on a machine, or a part of one, with fewer "
                      "GPUs than the board can take.");
  }
}

void judge_fabric(HostCheck& node) {
  const Facts& facts = node.facts;
  std::vector<Evidence> evidence;
  bool any_ready = false;
  for (const GpuFacts& gpu : facts.gpus) {
    any_ready = any_ready || gpu.get(GpuDetail::fabric_ready) == 1;
    if (gpu.get(GpuDetail::fabric_ready) == 0) {
      evidence.push_back(gpu.details.at(GpuDetail::fabric_ready).from);
    }
  }
  if (facts.fabric_manager_runs && !facts.fabric_manager_runs->value && !any_ready) {
    evidence.insert(evidence.begin(), facts.fabric_manager_runs->from);
  }
  if (facts.fabric_manager_runs && !facts.fabric_manager_runs->value && evidence.empty()) {
    node.report(Id::p2p_fabric_down, warning, {}, "Fabric Manager has stopped since it set up the NVSwitches",
                {facts.fabric_manager_runs->from});
  }
  if (any_ready || facts.fabric_manager_runs) {
    node.checked(Layer::p2p, "Fabric Manager");
  }
  if (!evidence.empty()) {
    Finding& finding = node.report(Id::p2p_fabric_down, critical, {},
                                   "Fabric Manager has not connected the GPUs to their NVSwitches", evidence);
    if (node.just_booted()) {
      downgrade_to_info(finding, Remedy::watch, kJustBooted);
    }
  }
}

void judge_fabric_health(HostCheck& node, const GpuFacts& gpu) {
  constexpr double kUnhealthy = 2;
  const auto health = gpu.get(GpuDetail::fabric_health);
  // A GPU that has not joined the fabric is a finding of its own.
  if (!health || gpu.get(GpuDetail::fabric_ready) == 0) {
    return;
  }
  node.checked(Layer::p2p, "fabric health");
  if (*health == 0) {
    return;
  }
  const bool is_unhealthy = *health >= kUnhealthy;
  std::string summary = "its NVLink fabric has less bandwidth than it should, or is recovering";
  if (is_unhealthy) {
    summary = "its NVLink fabric is unhealthy";
  }
  Finding& finding = node.report(Id::p2p_fabric_degraded, critical_if(is_unhealthy), gpu.subject(), std::move(summary),
                                 {gpu.details.at(GpuDetail::fabric_health).from});
  if (node.just_booted()) {
    downgrade_to_info(finding, Remedy::watch, kJustBooted);
  }
}

void judge_peer_access(HostCheck& node) {
  const Facts& facts = node.facts;
  std::vector<Evidence> evidence;
  double pairs = 0;
  bool known = facts.peer_access.has_value();
  for (const Matrix::Row& row : facts.peer_access.value_or(Matrix()).rows) {
    const auto denied =
        std::ranges::count_if(row.cells, [](const std::string& cell) { return !is_one_of(cell, "X OK U"); });
    pairs += static_cast<double>(denied);
    if (denied > 0) {
      evidence.push_back(row.from);
    }
  }
  bool split = false;
  for (const GpuFacts& gpu : facts.gpus) {
    split = split || gpu.get(Field::mig_mode) == 1;
    known = known || gpu.get(GpuDetail::peers_without_p2p);
    if (const auto denied = gpu.get(GpuDetail::peers_without_p2p); denied > 0 && !facts.peer_access) {
      pairs += denied.value_or(0);
      evidence.push_back(gpu.details.at(GpuDetail::peers_without_p2p).from);
    }
  }
  if (known) {
    node.checked(Layer::p2p, "peer access");
  }
  if (pairs > 0) {
    Finding& finding = node.report(
        Id::p2p_unsupported, warning, {},
        fmt::format("{:.0f} pairs of GPUs have no peer access, counting each direction separately", pairs), evidence);
    if (!node.model().switched || split || node.just_booted()) {
      downgrade_to_info(
          finding, Remedy::none,
          "That is normal for GeForce cards, with MIG, and between sockets or in a virtual machine without "
          "NVLink. Data then goes through host memory.");
    }
  }
}

unsigned nvlinks(std::string_view cell) {
  if (cell.starts_with("NV")) {
    return parse_number<unsigned>(cell.substr(2)).value_or(0);
  }
  return 0;
}

// If most pairs of GPUs have the same number of NVLinks, all should. Bridged pairs and V100's cube are not such a mesh.
void judge_mesh(HostCheck& node, const Matrix& topology) {
  constexpr unsigned kFewestOfAMesh = 4;
  const auto gpus = static_cast<size_t>(
      std::ranges::count_if(topology.columns, [](const std::string& name) { return name.starts_with("GPU"); }));
  std::map<unsigned, size_t> pairs_with;
  for (const Matrix::Row& row : topology.rows) {
    for (size_t at = 0; row.name.starts_with("GPU") && at < std::min(gpus, row.cells.size()); ++at) {
      size_t& pairs_of_kind = pairs_with[nvlinks(row.cells[at])];
      if (row.cells[at] != "X") {
        ++pairs_of_kind;
      }
    }
  }
  if (pairs_with.empty() || pairs_with.rbegin()->first == 0) {
    return;
  }
  node.checked(Layer::p2p, "topology");
  const auto [full, pairs] = *pairs_with.rbegin();
  if (full < kFewestOfAMesh || gpus < 4 || pairs * 2 < gpus * (gpus - 1)) {
    return;
  }
  const auto shortfalls = [&, most = full](const Matrix::Row& row) -> std::ptrdiff_t {
    if (!row.name.starts_with("GPU")) {
      return 0;
    }
    const auto cells = std::span(row.cells).first(std::min(gpus, row.cells.size()));
    return std::ranges::count_if(cells, [&](const std::string& cell) { return cell != "X" && nvlinks(cell) < most; });
  };
  const auto worst = shortfalls(*std::ranges::max_element(topology.rows, {}, shortfalls));
  for (const Matrix::Row& row : topology.rows) {
    if (worst > 0 && shortfalls(row) == worst) {
      const Subject subject = node.gpu_subject(row);
      if (const GpuFacts* gpu = node.gpu_numbered(subject.gpu); gpu == nullptr || gpu->get(Field::mig_mode) != 1) {
        node.report(Id::p2p_link_down, warning, subject,
                    fmt::format("it has fewer NVLinks to {} than other pairs of GPUs, which have {}",
                                counted(static_cast<double>(worst), "GPU"), full),
                    {row.from});
      }
    }
  }
}

}  // namespace

void judge_p2p(HostCheck& node) {
  for (const GpuFacts& gpu : node.facts.gpus) {
    judge_links(node, gpu);
    judge_fabric_health(node, gpu);
    if (std::ranges::count(gpu.errors, ErrorCount::Kind::link_corrected, &ErrorCount::kind) > 0) {
      node.checked(Layer::p2p, "link errors");
    }
  }
  judge_fabric(node);
  judge_peer_access(node);
  if (node.facts.topology && !node.just_booted()) {
    judge_mesh(node, *node.facts.topology);
  }
}

}  // namespace gpusleuth::doctor
