#include "formats/settings/exporter_config.hpp"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "formats/settings/watch_groups.hpp"
#include "formats/settings/yaml_file.hpp"

namespace gpusleuth {
namespace {

enum class Use : uint8_t {
  option,   // stands for a flag
  list,     // the same, for a flag that may repeat
  fields,   // the inline counters
  groups,   // our own
  comment,  // changes nothing, here or upstream
  ignored,  // has no meaning here
  refused,  // has a meaning that we would get wrong by ignoring it
};

struct Key {
  std::string_view path;
  Use use;
  std::string_view flag_or_reason{};
};

constexpr std::string_view kNoTiming =
    "gpusleuth decides itself how often to read each field; its own groups are under watch_groups";
constexpr std::string_view kNoDcgm = "gpusleuth does not run DCGM";
constexpr std::string_view kFixedLimit = "that limit is fixed";

constexpr auto kKeys = std::to_array<Key>({
    {"version", Use::comment},
    {"watch_groups", Use::groups},
    {"metrics.name", Use::comment},
    {"metrics.file", Use::option, "collectors"},
    {"metrics.fields", Use::fields},
    {"metrics.every", Use::option, "collect-interval"},
    {"metrics.enableExporterMetrics", Use::option, "enable-exporter-metrics"},
    {"metrics.overrides", Use::ignored,
     "gpusleuth decides itself how often to read each field; set the windows of the counts with flags"},
    {"metrics.entities.gpu.policy", Use::option, "devices"},
    {"metrics.entities.gpu.indices", Use::refused, "select GPUs with --devices"},
    {"metrics.entities.gpu.instances", Use::refused, "select instances with --devices"},
    {"metrics.entities.switch", Use::ignored, "gpusleuth exports no NVSwitch fields"},
    {"metrics.entities.cpu", Use::ignored, "gpusleuth exports no Grace CPU fields"},
    {"metrics.enrichment.kubernetes", Use::option, "kubernetes"},
    {"metrics.enrichment.container", Use::option, "container-labels"},
    {"metrics.enrichment.dra", Use::option, "kubernetes-enable-dra"},
    {"metrics.enrichment.hpc_jobs", Use::option, "maps-hpc-jobs"},
    {"collection.interval", Use::option, "collect-interval"},
    {"collection.watchGroups", Use::ignored, kNoTiming},
    {"outputs.prometheus.type", Use::comment},
    {"outputs.prometheus.schema", Use::comment},
    {"outputs.prometheus.listen", Use::option, "address"},
    {"sources.dcgm", Use::ignored, kNoDcgm},
    {"sources.kubernetes.pod_resources_socket", Use::option, "pod-resources-kubelet-socket"},
    {"sources.kubernetes.gpu_id_type", Use::option, "kubernetes-gpu-id-type"},
    {"sources.kubernetes.additional_resource_names", Use::list, "nvidia-resource-names"},
    {"sources.kubernetes.virtual_gpus", Use::option, "kubernetes-virtual-gpus"},
    {"sources.kubernetes.pod_uid", Use::option, "kubernetes-enable-pod-uid"},
    {"sources.kubernetes.pod_labels.enabled", Use::option, "kubernetes-enable-pod-labels"},
    {"sources.kubernetes.pod_labels.allow", Use::list, "kubernetes-pod-label-allowlist-regex"},
    {"sources.container.runtime_socket", Use::option, "container-runtime-socket"},
    {"sources.dra.mode", Use::comment},
    {"sources.hpc_jobs.mapping_dir", Use::option, "hpc-job-mapping-dir"},
    {"sources.hpc_jobs.max_file_bytes", Use::ignored, kFixedLimit},
    {"sources.hpc_jobs.max_job_id_bytes", Use::ignored, kFixedLimit},
    {"sources.hpc_jobs.max_jobs_per_file", Use::ignored, kFixedLimit},
    {"server.max_concurrent_scrapes", Use::option, "max-concurrent-scrapes"},
    {"server.read_timeout", Use::option, "web-read-timeout"},
    {"server.write_timeout", Use::option, "web-write-timeout"},
    {"server.systemd_socket", Use::option, "web-systemd-socket"},
    {"server.web_config_file", Use::option, "web-config-file"},
    {"server.health_require_gpus", Use::option, "health-require-gpus"},
    {"server.profiling", Use::option, "enable-pprof"},
    {"observability.metrics.enabled", Use::option, "enable-exporter-metrics"},
    {"observability.logs.format", Use::option, "log-format"},
    {"observability.logs.level", Use::option, "debug"},
    {"debug_dump", Use::ignored, "gpusleuth writes no debug dumps"},
});

// A key's value in the words of its flag.
std::string flag_value(std::string_view flag, const std::string& value) {
  if (flag == "debug") {
    if (value == "debug") {
      return "true";
    }
    return "false";
  }
  if (flag == "devices" && value == "flex") {
    return "f";
  }
  return value;
}

class ExporterConfigReader {
 public:
  explicit ExporterConfigReader(std::string_view file) : file_(file) {}

  Result<ExporterConfig> read(const YAML::Node& root) {
    std::string version;
    if (root.IsMap()) {
      version = text_of_node(root["version"]);
    }
    const bool is_ours_alone = root.IsMap() && root.size() == 1 && root["watch_groups"].IsDefined();
    if (version != "1" && version != "2" && !is_ours_alone) {
      return fail("{}: the file must set 'version: 1' or 'version: 2'", place(root));
    }
    // In version 2, a switch that is left out means auto.
    if (version == "2" && root["metrics"].IsDefined()) {
      for (const char* name : {"kubernetes", "kubernetes-enable-dra", "maps-hpc-jobs"}) {
        config_.options[name] = {"auto", place(root)};
      }
    }
    return read_section(root, "").map([&] { return std::move(config_); });
  }

 private:
  [[nodiscard]] std::string place(const YAML::Node& node) const { return place_of(node, file_); }

  // The recursion is no deeper than the longest path in kKeys.
  Status read_section(const YAML::Node& node, const std::string& prefix) {
    if (node.IsSequence() && node.size() == 1 && prefix == "metrics." && node[0].IsMap()) {
      return read_section(node[0], prefix);
    }
    if (!node.IsMap() && !node.IsNull()) {
      return fail("{}: {} must hold keys with their values", place(node), prefix.substr(0, prefix.size() - 1));
    }
    std::set<std::string> seen;
    for (const auto& entry : node) {
      const std::string path = prefix + text_of_node(entry.first);
      if (!seen.insert(path).second) {
        return fail("{}: {} is set twice", place(entry.first), path);
      }
      if (Status status = read_key(path, place(entry.first), entry.second); !status) {
        return status;
      }
    }
    return {};
  }

  Status read_key(const std::string& path, const std::string& where, const YAML::Node& value) {
    const auto* key = std::ranges::find(kKeys, path, &Key::path);
    if (key == kKeys.end()) {
      if (std::ranges::any_of(kKeys, [&](const Key& known) { return known.path.starts_with(path + "."); })) {
        return read_section(value, path + ".");
      }
      std::array<std::string_view, kKeys.size()> paths;
      std::ranges::transform(kKeys, paths.begin(), &Key::path);
      return fail("{}: unknown key '{}'{}", where, path, suggestion(path, paths));
    }
    switch (key->use) {
      case Use::option:
        if (!value.IsScalar() && !value.IsNull()) {
          return fail("{}: {} takes a single value", where, path);
        }
        config_.options[std::string(key->flag_or_reason)] = {flag_value(key->flag_or_reason, text_of_node(value)),
                                                             fmt::format("{}: {}", where, path)};
        break;
      case Use::list: {
        if (!value.IsSequence() && !value.IsNull()) {
          return fail("{}: {} takes a list", where, path);
        }
        std::vector<std::string> items;
        for (const YAML::Node& item : value) {
          items.push_back(text_of_node(item));
        }
        config_.options[std::string(key->flag_or_reason)] = {join(items, "\n") + "\n",
                                                             fmt::format("{}: {}", where, path)};
        break;
      }
      case Use::fields:
        return read_fields(where, value);
      case Use::groups:
        return parse_watch_groups(value, file_).map([&](std::vector<WatchGroup> groups) {
          config_.groups = std::move(groups);
        });
      case Use::ignored:
        config_.fields.notices.push_back(fmt::format("{}: {} has no effect: {}", where, path, key->flag_or_reason));
        break;
      case Use::refused:
        return fail("{}: {} is not supported; {}", where, path, key->flag_or_reason);
      case Use::comment:
        break;
    }
    return {};
  }

  Status read_fields(const std::string& where, const YAML::Node& list) {
    if (!list.IsSequence() || list.size() == 0) {
      return fail("{}: metrics.fields must be a list of fields", where);
    }
    for (const YAML::Node& field : list) {
      if (!field.IsMap()) {
        return fail("{}: a field needs the keys name, prometheusType and help", place(field));
      }
      const std::string type = text_of_node(field["prometheusType"]) + text_of_node(field["prometheus_type"]);
      if (Status added =
              config_.fields.add(place(field), text_of_node(field["name"]), type, text_of_node(field["help"]));
          !added) {
        return added;
      }
    }
    return {};
  }

  std::string_view file_;
  ExporterConfig config_;
};

}  // namespace

Result<ExporterConfig> parse_exporter_config(std::string_view bytes, std::string_view file) {
  ExporterConfig config;
  const Status status = read_yaml(bytes, file, [&](const YAML::Node& root) {
    return ExporterConfigReader(file).read(root).map([&](ExporterConfig read) { config = std::move(read); });
  });
  if (config.options.contains("collectors") && !config.fields.counters.empty()) {
    return fail("{} and metrics.fields exclude each other", config.options["collectors"].origin);
  }
  return status.map([&] { return std::move(config); });
}

}  // namespace gpusleuth
