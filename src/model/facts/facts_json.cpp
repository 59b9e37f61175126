#include "model/facts/facts_json.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/strings/secrets.hpp"
#include "base/text.hpp"
#include "model/facts/setup_message.hpp"
#include "model/facts/usage_snapshot.hpp"
#include "model/hardware/xid.hpp"

namespace gpusleuth {
namespace {

using SortedJson = nlohmann::json;
constexpr auto kMark = "gpusleuth_facts";

// Lists the members of a struct that are stored. Each is stored under its name in C++, so renaming a member here would
// break existing bundles.
template <class T>
struct Members;
// NOLINTBEGIN(bugprone-macro-parentheses)
#define MEMBERS(Type, ...)                                    \
  template <>                                                 \
  struct Members<Type> {                                      \
    static constexpr auto kNames = #__VA_ARGS__;              \
    static auto of(auto& v) { return std::tie(__VA_ARGS__); } \
  };
// NOLINTEND(bugprone-macro-parentheses)
MEMBERS(Evidence, v.source, v.line, v.text)
MEMBERS(Moment, v.time, v.uptime, v.year_guessed, v.line)
MEMBERS(ErrorCount, v.kind, v.name, v.total, v.from, v.growth, v.seconds, v.last_grew)
MEMBERS(GpuUser, v.pid, v.job, v.started, v.from)
MEMBERS(GpuFacts, v.vendor, v.index, v.pci, v.uuid, v.model, v.serial, v.listed, v.trouble, v.readings, v.details,
        v.links, v.no_active_link, v.linked_to, v.errors, v.users, v.firmware, v.has_no_handle)
MEMBERS(PcieLink, v.speed, v.width, v.from, v.is_narrowed)
MEMBERS(PciDevice, v.pci, v.role, v.name, v.device_id, v.parent, v.driver, v.numa_node, v.capability, v.status,
        v.acs_redirect, v.unresponsive, v.errors, v.from, v.redirects_requests, v.redirects_completions)
MEMBERS(Matrix::Row, v.name, v.cells, v.numa_node, v.from)
MEMBERS(Matrix, v.columns, v.rows)
MEMBERS(RdmaPort, v.device, v.port, v.state, v.physical_state, v.rate, v.link_layer, v.type, v.card, v.netdev, v.pci,
        v.has_carried_traffic, v.errors, v.from, v.rate_from)
MEMBERS(CopyTest::Cell, v.row, v.column, v.bandwidth, v.from, v.latency_us)
MEMBERS(CopyTest, v.path, v.name, v.model, v.gpus, v.cells, v.peak)
MEMBERS(CopyFault, v.kind, v.from_gpu, v.to_gpu, v.code, v.from, v.between_gpus)
MEMBERS(Baseline, v.file, v.host, v.hardware, v.figures)
MEMBERS(CollectiveTest::Row, v.bytes, v.busbw, v.from)
MEMBERS(CollectiveTest, v.collective, v.model, v.ranks, v.hosts, v.rows, v.wrong, v.failure, v.stalled, v.control,
        v.groups_per_host)
MEMBERS(RdmaTest, v.device, v.link_type, v.bidirectional, v.gpu_memory, v.loopback, v.largest_bytes, v.best, v.failure,
        v.port, v.failed_in_transfer)
MEMBERS(NcclLog::Tally, v.count, v.from)
MEMBERS(NcclLog::Stall, v.group, v.rank, v.sequence, v.operation, v.elements, v.timeout_ms, v.enqueued, v.from)
MEMBERS(NcclLog, v.version, v.ranks, v.nodes, v.nics, v.hosts, v.transports, v.messages, v.completion_status,
        v.completion_peer, v.stalls)
MEMBERS(RepeatedEvent, v.kind, v.pci, v.code, v.detail, v.variant, v.count, v.first, v.last, v.pid, v.process,
        v.evidence, v.gpu)
MEMBERS(DriverProblem, v.kind, v.from, v.vendor)
MEMBERS(DiagResult, v.test, v.gpu, v.failed, v.message, v.from)
MEMBERS(NumaNode, v.has_cpus, v.memory_mib)
MEMBERS(AppFacts, v.variables, v.shm_bytes, v.shm_free_bytes, v.memlock_bytes, v.toolkit_cuda, v.torch_version,
        v.torch_cuda, v.torch_devices)
MEMBERS(Acknowledgement, v.time, v.count, v.uptime)
MEMBERS(Gap, v.layer, v.text, v.leaves_unproved, v.is_mishap)
MEMBERS(SetupMessage, v.fault, v.values, v.from, v.pci, v.uuid)
MEMBERS(GpuUsage, v.index, v.pci, v.busy_percent, v.power_share, v.memory_share, v.memory_mib, v.programs,
        v.graphics_mib)
MEMBERS(ProcessUsage, v.command, v.state, v.cpu_percent, v.from)
MEMBERS(HostUsage, v.cpu_busy, v.io_wait, v.memory_available, v.swap_used, v.processes)
MEMBERS(UsageSnapshot, v.gpus, v.host)
MEMBERS(Facts, v.host, v.live_at, v.uptime, v.kernel, v.virtual_machine, v.confined, v.expected_gpus, v.gpus,
        v.attached_gpus, v.driver_version, v.driver_cuda, v.open_kernel_module, v.driver_problems, v.events,
        v.kernel_log, v.diag_results, v.diag_ran, v.pci, v.unnamed_pci, v.numa_nodes, v.topology, v.peer_access,
        v.fabric_manager_runs, v.modules, v.ports, v.copy_tests, v.collective_tests, v.rdma_tests, v.nccl_logs, v.app,
        v.acknowledged, v.gaps, v.copy_faults, v.baseline, v.was_tested, v.contended, v.setup_messages,
        v.usage_snapshots)
#undef MEMBERS

std::vector<std::string> member_names(std::string_view list) {
  std::vector<std::string> names;
  for (const std::string_view member : split(list, ',')) {
    names.emplace_back(cut(member, ".").second);
  }
  return names;
}

using Names = std::vector<std::string_view>;
Names names_of(Layer /*any*/) { return {kLayerNames.begin(), kLayerNames.end()}; }
Names names_of(GpuDetail /*any*/) { return {kGpuDetailNames.begin(), kGpuDetailNames.end()}; }
Names names_of(ErrorCount::Kind /*any*/) { return {ErrorCount::kKindNames.begin(), ErrorCount::kKindNames.end()}; }
Names names_of(PciDevice::Role /*any*/) { return {PciDevice::kRoleNames.begin(), PciDevice::kRoleNames.end()}; }
Names names_of(CopyTest::Path /*any*/) { return {CopyTest::kPathNames.begin(), CopyTest::kPathNames.end()}; }
Names names_of(DriverProblem::Kind /*any*/) {
  return {DriverProblem::kKindNames.begin(), DriverProblem::kKindNames.end()};
}
Names names_of(CopyFault::Kind /*any*/) { return {CopyFault::kKindNames.begin(), CopyFault::kKindNames.end()}; }
Names names_of(GpuState /*any*/) { return {kGpuStateNames.begin(), kGpuStateNames.end()}; }
Names names_of(Vendor /*any*/) { return {name_of(Vendor::nvidia), name_of(Vendor::amd)}; }
Names names_of(EventKind /*any*/) { return {"xid", "sxid", "aer", "nvidia_driver", "amd_driver", "recovery"}; }
Names names_of(SetupFault /*any*/) {
  Names names;
  std::ranges::transform(setup_faults(), std::back_inserter(names), &SetupFaultInfo::name);
  return names;
}
Names names_of(Field /*any*/) {
  Names names;
  std::ranges::transform(kFields, std::back_inserter(names), &FieldInfo::name);
  return names;
}

template <class T>
concept IsOptional = requires(T v) { v.has_value(); };
template <class T>
concept IsShared = requires(T v) { v.use_count(); };
template <class T>
concept IsFact = requires(T v) { v.value, v.from; };
template <class T>
concept IsMap = requires { typename T::mapped_type; };
template <class T>
concept IsList = requires(T v) { v.begin(); } && !std::is_same_v<T, std::string>;
template <class T>
concept IsWord = std::is_enum_v<T> || std::is_same_v<T, PciAddress>;

template <class T>
std::string to_word(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return std::string(names_of(value).at(static_cast<size_t>(value)));
  } else if constexpr (std::is_same_v<T, PciAddress>) {
    return value.kernel_form();
  } else {
    return fmt::format("{}", value);
  }
}

template <class T>
T from_word(const std::string& word) {
  std::optional<T> value;
  if constexpr (std::is_enum_v<T>) {
    const Names names = names_of(T{});
    const auto found = std::ranges::find(names, word);
    if (found != names.end()) {
      value = static_cast<T>(found - names.begin());
    }
  } else if constexpr (std::is_same_v<T, PciAddress>) {
    value = PciAddress::parse(word);
  } else if constexpr (std::is_integral_v<T>) {
    value = parse_number<T>(word);
  } else {
    value = word;
  }
  if (!value) {
    throw std::invalid_argument(fmt::format("'{}' is not known to this release", word));
  }
  return *value;
}

SortedJson write_number(double value) {
  const bool whole = value == std::trunc(value) && std::abs(value) <= AppFacts::kUnlimited;
  if (whole) {
    return SortedJson(static_cast<int64_t>(value));
  }
  return SortedJson(value);
}

template <class T>
SortedJson write(const T& value, bool cited);

template <class T>
SortedJson write_members(const T& value, bool cited) {
  static const std::vector<std::string> names = member_names(Members<T>::kNames);
  SortedJson json = SortedJson::object();
  size_t at = 0;
  const auto put = [&]<class Member>(const Member& member) {
    const std::string& name = names.at(at++);
    const bool is_evidence = std::is_same_v<Member, Evidence> || std::is_same_v<Member, std::vector<Evidence>>;
    if (is_evidence && !cited) {
      return;
    }
    SortedJson item = write(member, cited);
    const bool is_empty_or_false = item == SortedJson("") || item == false;
    if (item.is_null() || (is_empty_or_false && !IsOptional<Member>)) {
      return;
    }
    // Without its evidence, all that is left of such a member is that it is there.
    if (!cited && std::is_same_v<Member, std::optional<Evidence>>) {
      item = true;
    }
    json[name] = std::move(item);
  };
  std::apply([&](const auto&... members) { (put(members), ...); }, Members<T>::of(value));
  return json;
}

// With `cited`, each fact is written with its evidence. What is absent or empty gives null, and is left out.
template <class T>
SortedJson write(const T& value, bool cited) {
  SortedJson json;
  if constexpr (IsOptional<T>) {
    if (value) {
      json = write(*value, cited);
    }
    if constexpr (IsList<typename T::value_type>) {
      if (value && json.is_null()) {
        json = SortedJson::array();
      }
    }
  } else if constexpr (IsShared<T>) {
    json = write(*value, cited);
  } else if constexpr (IsFact<T>) {
    if (cited) {
      json = SortedJson{{"value", write(value.value, true)}, {"from", write(value.from, true)}};
    } else {
      json = write(value.value, false);
    }
  } else if constexpr (IsMap<T>) {
    for (const auto& [key, item] : value) {
      json[to_word(key)] = write(item, cited);
    }
  } else if constexpr (IsList<T>) {
    for (const auto& item : value) {
      json.push_back(write(item, cited));
    }
  } else if constexpr (IsWord<T>) {
    json = to_word(value);
  } else if constexpr (std::is_same_v<T, double>) {
    json = write_number(value);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    json = value;
  } else {
    json = write_members(value, cited);
  }
  return json;
}

template <class T>
T read(const SortedJson& json) {
  T value{};
  if (json.is_null() && !IsShared<T>) {
    return value;
  }
  if constexpr (IsOptional<T>) {
    value = read<typename T::value_type>(json);
  } else if constexpr (IsShared<T>) {
    value = std::make_shared<typename T::element_type>(read<std::remove_const_t<typename T::element_type>>(json));
  } else if constexpr (std::is_same_v<T, decltype(SetupMessage::values)>) {
    json.get_to(value);
  } else if constexpr (IsFact<T>) {
    value = {read<decltype(value.value)>(json.at("value")), read<Evidence>(json.at("from"))};
  } else if constexpr (IsMap<T>) {
    for (const auto& [key, item] : json.get_ref<const SortedJson::object_t&>()) {
      value.emplace(from_word<typename T::key_type>(key), read<typename T::mapped_type>(item));
    }
  } else if constexpr (IsList<T>) {
    for (const SortedJson& item : json.get_ref<const SortedJson::array_t&>()) {
      value.insert(value.end(), read<typename T::value_type>(item));
    }
  } else if constexpr (IsWord<T>) {
    value = from_word<T>(json.get<std::string>());
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    value = json.get<T>();
  } else {
    static const std::vector<std::string> names = member_names(Members<T>::kNames);
    size_t at = 0;
    const auto read_member = [&]<class Member>(Member& member) {
      if (const auto found = json.find(names.at(at++)); found != json.end()) {
        member = read<Member>(*found);
      }
    };
    std::apply([&](auto&... members) { (read_member(members), ...); }, Members<T>::of(value));
  }
  return value;
}

// Rewrites the texts under the keys listed here. All other texts are our own words, which must stay as they are even
// if a user happens to be called "amd".
void rewrite_in(SortedJson& json, bool is_free_text, const std::function<std::string(std::string_view)>& rewrite) {
  if (json.is_string() && is_free_text) {
    json = rewrite(json.get_ref<const std::string&>());
  } else if (json.is_structured()) {
    for (const auto& [key, item] : json.items()) {
      rewrite_in(
          item,
          is_free_text ||
              is_one_of(key,
                        "host hosts file source text uuid serial card process job message completion_peer variables "
                        "values programs command"),
          rewrite);
    }
  }
}

// Version 1 had no members for these facts, so they are recovered from the text of the evidence. It was always written
// on a live node, so nothing needs recovering that only the errors of nvidia-smi and rocm-smi give.
void upgrade_from_version_1(Facts& facts) {
  for (RepeatedEvent& event : facts.events) {
    const bool has_line = !event.evidence.empty() && event.evidence.front().source != "NVML";
    if (event.kind == EventKind::xid && is_nvlink5_xid(event.code) && event.variant.empty() && has_line) {
      event.variant = xid_variants::kFatal;
    }
  }
  for (auto& [address, device] : facts.pci) {
    if (device.acs_redirect) {
      device.redirects_requests = contains(device.acs_redirect->from.text, "ReqRedir+");
      device.redirects_completions = contains(device.acs_redirect->from.text, "CmpltRedir+");
    }
  }
  for (RdmaTest& test : facts.rdma_tests) {
    test.failed_in_transfer = test.failure && contains(test.failure->text, "Completion");
  }
}

std::string dump(const SortedJson& json) { return json.dump(1, ' ', false, SortedJson::error_handler_t::replace); }

}  // namespace

std::string write_facts(const Facts& facts) {
  // The mark stands first, so that a reader knows the file by its start.
  return fmt::format("{{\"{}\": {},\n\"node\": {}}}\n", kMark, kFactsVersion, dump(write(facts, true)));
}

std::string write_fact_values(const Facts& facts) { return dump(write(facts, false)); }

Facts rewrite_texts(const Facts& facts, const std::function<std::string(std::string_view)>& rewrite) {
  SortedJson json = write(facts, true);
  rewrite_in(json, false, rewrite);
  return read<Facts>(json);
}

bool starts_like_facts(std::string_view text) { return text.starts_with('{') && contains(text.substr(0, 40), kMark); }

Result<Facts> read_facts(std::string_view json) {
  try {
    SortedJson document = SortedJson::parse(json);
    const int version = document.at(kMark).get<int>();
    if (version > kFactsVersion) {
      return fail(
          "it was written in format version {}, but this gpusleuth reads only up to version {}; use a newer release",
          version, kFactsVersion);
    }
    rewrite_in(document.at("node"), false, mask_secrets);
    auto facts = read<Facts>(document.at("node"));
    if (version == 1) {
      upgrade_from_version_1(facts);
    }
    if (facts.is_overfull()) {
      return fail("its facts list more devices or results than any host has");
    }
    return facts;
  } catch (const std::exception& error) {
    return fail("its facts are damaged: {}", error.what());
  }
}

}  // namespace gpusleuth
