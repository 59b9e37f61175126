#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/facts/evidence.hpp"
#include "model/hardware/pci_address.hpp"
#include "model/jobs/code_location.hpp"

namespace gpusleuth {

// Only a warning or worse changes the verdict; the comments call those alarms.
enum class Severity : uint8_t { info, warning, critical };
inline constexpr std::array<std::string_view, 3> kSeverityNames{"info", "warning", "critical"};
constexpr std::string_view name_of(Severity severity) { return kSeverityNames.at(static_cast<size_t>(severity)); }

// The parts of a GPU machine, from the bottom up. A fault in one layer can slow those above it. `p2p` is the links
// between the GPUs of a node, `gdr` is GPUDirect RDMA, and `nccl_multi` is NCCL across nodes.
enum class Layer : uint8_t { gpu, pcie, p2p, nccl, rdma, gdr, nccl_multi, app };
inline constexpr std::array<std::string_view, 8> kLayerNames{"gpu",  "pcie", "p2p",        "nccl",
                                                             "rdma", "gdr",  "nccl-multi", "app"};
constexpr std::string_view name_of(Layer layer) { return kLayerNames.at(static_cast<size_t>(layer)); }

// The kind of action that a finding calls for, for programs to act on. `watch` means wait and see whether it recurs,
// `tune` means change the job, `configure` means change a setting, and `inspect` means that a person must look.
enum class Remedy : uint8_t { none, watch, tune, configure, restart_job, reset_gpu, reboot, inspect, replace };

constexpr std::string_view name_of(Remedy remedy) {
  constexpr std::array<std::string_view, 9> kNames{"none",      "watch",  "tune",    "configure", "restart_job",
                                                   "reset_gpu", "reboot", "inspect", "replace"};
  return kNames.at(static_cast<size_t>(remedy));
}

// Where the cause of a job's trouble lies. `either` means that the evidence does not decide between code and node.
enum class Blame : uint8_t { nobody, code, node, either };
inline constexpr std::array<std::string_view, 4> kBlameNames{"nobody", "code", "node", "either"};
constexpr std::string_view name_of(Blame blame) { return kBlameNames.at(static_cast<size_t>(blame)); }

enum class FindingId : uint8_t {
#define FINDING(enumerator, ...) enumerator,
#include "model/findings/findings.inc"
#undef FINDING
};

// One row of findings.inc. The head of that file explains the columns.
struct FindingInfo {
  FindingId id;
  std::string_view name;
  Layer layer;
  Remedy remedy;
  std::string_view meaning;
  std::string_view action;
};

inline constexpr auto kFindings = std::to_array<FindingInfo>({
#define FINDING(enumerator, name, layer, remedy, meaning, action) \
  {FindingId::enumerator, name, Layer::layer, Remedy::remedy, meaning, action},
#include "model/findings/findings.inc"
#undef FINDING
});

constexpr const FindingInfo& info(FindingId id) { return kFindings[static_cast<size_t>(id)]; }

// Looks up an id such as "gpu.xid". Absent if this release has no such finding.
constexpr std::optional<FindingId> find_finding(std::string_view name) {
  for (const FindingInfo& known : kFindings) {
    if (known.name == name) {
      return known.id;
    }
  }
  return std::nullopt;
}

// What a finding is about. The default is the host as a whole.
struct Subject {
  std::string_view kind = "host";  // gpu, link, nic, switch, disk, server, host or workload; a string literal
  std::optional<PciAddress> pci;
  std::string uuid;
  std::string name;
  std::optional<unsigned> gpu;  // the index, which shifts when a GPU drops out

  // The most stable of its names, for keys and metric labels.
  [[nodiscard]] std::string label() const;

  // Its name for people, such as "GPU 3 (0000:3b:00.0)". Empty for a host.
  [[nodiscard]] std::string to_text() const;

  // Whether a user could mean this subject by `text`, which is an index, a PCI address, a UUID or a name.
  [[nodiscard]] bool is_called(std::string_view text) const;

  // Whether both mean one thing, though one input may know a GPU by its address and another only by its index.
  [[nodiscard]] bool is_same_as(const Subject& other) const;
};

// One stretch of time in which a finding held, in Unix seconds.
struct Episode {
  double start = 0;
  double end = 0;     // when it was last seen
  bool holds = true;  // it had not ended when the input did

  template <class Archive>
  void serialize(Archive& archive) {
    archive(start, end, holds);
  }
};

// Appends an episode that starts at `start`. Of more than 64, the first and the latest are kept.
void begin_episode(std::vector<Episode>& episodes, double start);

// One conclusion of a rule: what is wrong, the evidence for it, and what to do about it.
struct Finding {
  FindingId id{};
  Severity severity{};
  Subject subject;
  std::string summary;  // what is wrong; it does not name the subject, so that equal findings can be shown as one
  std::vector<Evidence> evidence;
  Remedy remedy{};
  std::string action;  // what to do, in whole sentences
  Layer layer{};
  std::optional<Layer> suspect;  // where to look, if not in its own layer
  std::optional<unsigned> code;  // of an Xid or SXid
  std::string variant;           // tells apart findings of one id and subject
  std::string key;               // from make_key(); unique within a report
  std::string host;
  std::string caused_by;  // the key of the finding that this one follows from; empty if there is none
  double count = 1;       // how often it happened
  std::optional<Moment> first;
  std::optional<Moment> last;
  bool past = false;              // it is an event that happened, not a state that holds now
  std::string ended;              // why it no longer counts; empty while it does
  std::string workload;           // the job that it concerns
  std::optional<unsigned> pid;    // that its last event names
  std::vector<Episode> episodes;  // oldest first; empty where the input does not show when it held

  // Of a finding about a job.
  std::vector<unsigned> ranks;           // the global ranks at fault, in rising order
  std::optional<CodeLocation> location;  // the innermost frame in the user's own code
  std::optional<Blame> blame;
  std::optional<bool>
      retry_can_help;  // whether the job can succeed if it is started again unchanged; absent if unknown

  // Replaces the default remedy and action of the id.
  Finding& advise(Remedy new_remedy, std::string_view new_action) {
    remedy = new_remedy;
    action = new_action;
    return *this;
  }

  // Marks it as over, which makes it information. `reason` is shown to the user.
  void end(std::string reason) {
    ended = std::move(reason);
    severity = Severity::info;
    advise(Remedy::none, "Nothing more to do.");
  }

  // "gpu.xid:79".
  [[nodiscard]] std::string full_id() const;

  // "n1/gpu.xid:79@0000:3b:00.0", from its host, id, code, subject and variant.
  [[nodiscard]] std::string make_key() const;

  // Whether its id starts with "cause.": it names the resource that limits a job. This is unrelated to `caused_by`.
  [[nodiscard]] bool is_cause() const { return info(id).name.starts_with("cause."); }

  // Whether it tells how a job runs, and so says nothing against the node.
  [[nodiscard]] bool is_about_job() const {
    return (is_cause() && layer == Layer::app) || info(id).name.starts_with("job.") ||
           info(id).name.starts_with("code.") || info(id).name.starts_with("serving.");
  }
};

// The key without its host, which differs between an agent's NODE_NAME and a shell.
inline std::string_view key_on_host(const Finding& finding) {
  if (finding.host.empty()) {
    return finding.key;
  }
  return std::string_view(finding.key).substr(finding.host.size() + 1);
}

}  // namespace gpusleuth
