#include "cli/serve/serve_flags.hpp"

#include "cli/flags/kafka_flags.hpp"

#include <fmt/core.h>

#include <array>

#include "base/text.hpp"
#include "cli/flags/analysis_flags.hpp"
#include "cli/flags/examination_flags.hpp"
#include "cli/flags/workload_flags.hpp"

namespace gpusleuth {
namespace {

using enum Flag::Use;

constexpr std::string_view kNoDcgm = "gpusleuth does not run DCGM";
constexpr std::string_view kNoDumps = "gpusleuth writes no debug dumps";
constexpr std::string_view kAlwaysWatching = "GPUs that come and go are always noticed";
constexpr std::string_view kNoJobFiles = "the limits are fixed: 64 KiB a file, 64 jobs in it, 256 bytes an id";

// clang-format off
constexpr auto kFlags = std::to_array<Flag>({
    {"address", "a", "DCGM_EXPORTER_LISTEN", "HOST:PORT", "Where to listen. Default: :9400, on every interface"},
    {"collect-interval", "c", "DCGM_EXPORTER_INTERVAL", "MS", "How often /metrics is updated, in milliseconds (at least 100) or as a duration such as 2s. Default: 5000"},
    {"collectors", "f", "DCGM_EXPORTER_COLLECTORS", "FILE", "The fields to export: a counters CSV file, which is reloaded when it changes; topics such as memory,power; or all"},
    {"devices", "d", "DCGM_EXPORTER_DEVICES_STR DCGM_EXPORTER_DEVICES", "SELECTOR", "The GPUs to export: f (MIG instances where there are any, else whole GPUs; the default), g (whole GPUs), i (MIG instances), g+i, g:0,2-4, or a list such as 0,1"},
    {"dialect", "", "GPUSLEUTH_DIALECT", "LIST", "Which version of dcgm-exporter's metric names to use: classic (default), 4.8.3 or 4.9. List several during a migration", works, "", true},
    {"config-file", "", "DCGM_EXPORTER_CONFIG_FILE", "FILE", "dcgm-exporter's YAML file, version 1 or 2, which also holds our watch_groups. Flags and variables override it"},
    {"once", "", "", "", "Print one scrape and exit"},
    {"page", "", "GPUSLEUTH_PAGE", "WHO", "Who may see the page and its API, which name processes and users: trusted (localhost and signed-in users), loopback, all or off. Default: trusted"},
    {"demo", "", "", "", "Instead of this machine, show a simulated node with 8 GPUs on which faults develop"},
    {"kafka", "", "GPUSLEUTH_KAFKA", "BROKERS", "Publish all readings to these Kafka brokers, for the Flink job, such as HOST:9092,HOST:9092"},
    {"kafka-topic", "", "GPUSLEUTH_KAFKA_TOPIC", "NAME", "The topic to publish to. Default: gpusleuth.frames"},
    kKafkaOptionFlag,
    kKafkaConfigFlag,
    {"replay", "", "", "FILE", "Instead of reading this machine, replay a recording or any other file that analyze reads"},
    {"replay-speed", "", "", "FACTOR", "How fast to replay, such as 1 or 60, or max for all at once. Default: the whole file in a minute, but no slower than real time"},
    {"replay-host", "", "", "NAME", "Which of the file's hosts to play. Default: the first with a GPU"},
    kPriceFlag,
    {"cost-labels", "", "GPUSLEUTH_COST_LABELS", "LABELS", "Also break the bill down by these pod labels, such as team,project. They are read from the API server"},
    {"squeue", "", "GPUSLEUTH_SQUEUE", "PROGRAM", "The squeue program that is asked for each job's Slurm account, or none. Default: squeue, or none with --root"},
    {"no-saved-bill", "", "GPUSLEUTH_NO_SAVED_BILL", "", "Keep the monthly bill only in memory, and do not save it under --data-dir"},
    kRootFlag,
    kExpectGpusFlag,
    kIgnoreFlag,
    kDataDirFlag,
    {"history-size", "", "GPUSLEUTH_HISTORY_SIZE", "MIB", "The largest size of the history under --data-dir; 0 turns the history off. Default: 256"},
    {"history-days", "", "GPUSLEUTH_HISTORY_DAYS", "DAYS", "How many days of history to keep at most. Default: 14"},
    {"cpu-budget", "", "GPUSLEUTH_CPU_BUDGET", "PERCENT", "The percentage of one CPU core that sampling aims to stay under. Default: 0.25"},
    {"hang-timeout", "", "GPUSLEUTH_HANG_TIMEOUT", "DURATION", "How long a driver call may take before it counts as hung. Default: just under two collection intervals, between 500ms and 10s"},
    kDcgmiProfilingFlag,
    {"cgroup", "", "GPUSLEUTH_CGROUP", "PATH", "A cgroup to report, such as /kubepods.slice; may be repeated. Default: the agent's own", works, "", true},
    {"server", "", "GPUSLEUTH_SERVER", "ADDRESS", "A vLLM or SGLang server to read in addition to those that are found, as a port, HOST:PORT or a URL; may be repeated", works, "", true},
    {"find-servers", "", "GPUSLEUTH_FIND_SERVERS", "", "Find vLLM and SGLang among the GPUs' processes, and read their /metrics. On by default"},
    {"no-hostname", "n", "DCGM_EXPORTER_NO_HOSTNAME", "", "Leave out the host label"},
    {"use-old-namespace", "o", "DCGM_EXPORTER_USE_OLD_NAMESPACE", "", "Use dcgm-exporter's old label names, such as uuid for UUID"},
    {"replace-blanks-in-model-name", "rbmn", "DCGM_EXPORTER_REPLACE_BLANKS_IN_MODEL_NAME", "", "Replace the spaces in the modelName label with dashes"},
    {"xid-count-window-size", "x", "DCGM_EXPORTER_XID_COUNT_WINDOW_SIZE", "MS", "Window of DCGM_EXP_XID_ERRORS_COUNT. Default: 300000"},
    {"clock-events-count-window-size", "", "DCGM_EXPORTER_CLOCK_EVENTS_COUNT_WINDOW_SIZE", "MS", "Window of DCGM_EXP_CLOCK_EVENTS_COUNT. Default: 300000"},
    {"web-systemd-socket", "", "DCGM_EXPORTER_SYSTEMD_SOCKET", "", "Listen on the socket that systemd passes"},
    {"web-read-timeout", "", "DCGM_EXPORTER_WEB_READ_TIMEOUT", "DURATION", "How long a client may take to send its request. Default: 10s"},
    {"web-write-timeout", "", "DCGM_EXPORTER_WEB_WRITE_TIMEOUT", "DURATION", "How long a client may take to read the answer. Default: 30s"},
    {"log-format", "", "DCGM_EXPORTER_LOG_FORMAT", "FORMAT", "The format of the log: text (default) or json"},
    {"debug", "", "DCGM_EXPORTER_DEBUG", "", "Log more, and show what the drivers' libraries print"},
    {"web-config-file", "", "DCGM_EXPORTER_WEB_CONFIG_FILE", "FILE", "Prometheus's web configuration file: TLS, client certificates and users. Reloaded on change"},

    {"job-labels", "", "GPUSLEUTH_JOB_LABELS", "WHICH", "Which labels to derive from the cgroups of a GPU's processes: all (Slurm jobs, their users and containers; the default), no-users or none"},
    kUserLabelsFlag,
    {"hpc-job-mapping-dir", "", "DCGM_HPC_JOB_MAPPING_DIR", "DIR", "A folder in which a prolog writes each GPU's jobs"},
    {"container-labels", "", "DCGM_EXPORTER_CONTAINER_LABELS", "", "Label a GPU's series with its Docker or Podman container. On by default"},
    {"container-runtime-socket", "", "DCGM_CONTAINER_RUNTIME_SOCKET", "PATH", "The Docker or Podman socket to ask for container names. Without it, names come from Docker's files, or else the short ID is used"},
    {"kubernetes", "k", "DCGM_EXPORTER_KUBERNETES", "", "Ask the kubelet which pod has which GPU"},
    {"pod-resources-kubelet-socket", "", "DCGM_POD_RESOURCES_KUBELET_SOCKET", "PATH", "The kubelet's pod-resources socket. Default: /var/lib/kubelet/pod-resources/kubelet.sock"},
    {"kubernetes-gpu-id-type", "", "DCGM_EXPORTER_KUBERNETES_GPU_ID_TYPE", "TYPE", "uid or device-name; both kinds of id are always understood"},
    {"nvidia-resource-names", "", "NVIDIA_RESOURCE_NAMES", "NAMES", "Kubernetes resources to count as GPUs, in addition to all those of nvidia.com and amd.com", works, "", true},
    {"kubernetes-virtual-gpus", "", "KUBERNETES_VIRTUAL_GPUS", "", "Repeat a time-sliced GPU's series for each pod, with its own utilisation and memory"},
    {"kubernetes-enable-dra", "", "KUBERNETES_ENABLE_DRA", "", "Find NVIDIA's DRA devices through the API server"},
    {"kubernetes-enable-pod-uid", "", "DCGM_EXPORTER_KUBERNETES_ENABLE_POD_UID", "", "Add each pod's UID, from the API server"},
    {"kubernetes-enable-pod-labels", "", "DCGM_EXPORTER_KUBERNETES_ENABLE_POD_LABELS", "", "Add each pod's own labels, from the API server"},
    {"kubernetes-pod-label-allowlist-regex", "", "DCGM_EXPORTER_KUBERNETES_POD_LABEL_ALLOWLIST_REGEX", "REGEX", "Add only the pod labels whose key matches; may be repeated", works, "", true},
    kServiceAccountFlag,

    {"configmap-data", "m", "DCGM_EXPORTER_CONFIGMAP_DATA", "NS:NAME", "counters from a ConfigMap through the API server (mount it, and pass it to -f)", refused, "none"},

    {"remote-hostengine-info", "r", "DCGM_REMOTE_HOSTENGINE_INFO", "HOST:PORT", "gpusleuth reads this machine's GPUs itself, not those of a host engine", ignored},
    {"switch-devices", "s", "DCGM_EXPORTER_OTHER_DEVICES_STR", "SELECTOR", "gpusleuth exports no NVSwitch fields", ignored},
    {"cpu-devices", "p", "DCGM_EXPORTER_CPU_DEVICES_STR", "SELECTOR", "gpusleuth exports no Grace CPU fields", ignored},
    {"fake-gpus", "", "DCGM_EXPORTER_USE_FAKE_GPUS", "", kNoDcgm, ignored},
    {"enable-dcgm-log", "", "DCGM_EXPORTER_ENABLE_DCGM_LOG", "", kNoDcgm, ignored},
    {"dcgm-log-level", "", "DCGM_EXPORTER_DCGM_LOG_LEVEL", "LEVEL", kNoDcgm, ignored},
    {"dcgm-cleanup-timeout", "", "DCGM_EXPORTER_DCGM_CLEANUP_TIMEOUT", "DURATION", kNoDcgm, ignored},
    {"watch-max-keep-age", "", "DCGM_EXPORTER_WATCH_MAX_KEEP_AGE", "DURATION", kNoDcgm, ignored},
    {"watch-max-keep-samples", "", "DCGM_EXPORTER_WATCH_MAX_KEEP_SAMPLES", "COUNT", kNoDcgm, ignored},
    {"disable-startup-validate", "", "DISABLE_STARTUP_VALIDATE", "", "gpusleuth starts without a driver anyway", ignored},
    {"enable-gpu-bind-unbind-watch", "", "DCGM_EXPORTER_ENABLE_GPU_BIND_UNBIND_WATCH", "", kAlwaysWatching, ignored},
    {"gpu-bind-unbind-poll-interval", "", "DCGM_EXPORTER_GPU_BIND_UNBIND_POLL_INTERVAL", "DURATION", kAlwaysWatching, ignored},
    {"health-require-gpus", "", "DCGM_EXPORTER_HEALTH_REQUIRE_GPUS", "", "GPUs that appear later are picked up without a restart", ignored},
    {"enable-pprof", "", "DCGM_EXPORTER_ENABLE_PPROF", "", "gpusleuth is not a Go program", ignored},
    {"enable-exporter-metrics", "", "DCGM_EXPORTER_ENABLE_EXPORTER_METRICS", "", "the agent's own cost is always exported", ignored},
    {"max-concurrent-scrapes", "", "DCGM_EXPORTER_MAX_CONCURRENT_SCRAPES", "COUNT", "scrapes come from a snapshot, and need no limit", ignored},
    {"dump-enabled", "", "DCGM_EXPORTER_DUMP_ENABLED", "", kNoDumps, ignored},
    {"dump-directory", "", "DCGM_EXPORTER_DUMP_DIRECTORY", "DIR", kNoDumps, ignored},
    {"dump-retention", "", "DCGM_EXPORTER_DUMP_RETENTION", "HOURS", kNoDumps, ignored},
    {"dump-compression", "", "DCGM_EXPORTER_DUMP_COMPRESSION", "", kNoDumps, ignored},
    {"dump-min-interval", "", "DCGM_EXPORTER_DUMP_MIN_INTERVAL", "DURATION", kNoDumps, ignored},
    {"dump-max-file-bytes", "", "DCGM_EXPORTER_DUMP_MAX_FILE_BYTES", "BYTES", kNoDumps, ignored},
    {"dump-max-total-bytes", "", "DCGM_EXPORTER_DUMP_MAX_TOTAL_BYTES", "BYTES", kNoDumps, ignored},
    {"dump-max-files", "", "DCGM_EXPORTER_DUMP_MAX_FILES", "COUNT", kNoDumps, ignored},
    {"hpc-job-mapping-max-file-bytes", "", "DCGM_HPC_JOB_MAPPING_MAX_FILE_BYTES", "BYTES", kNoJobFiles, ignored},
    {"hpc-job-mapping-max-job-id-bytes", "", "DCGM_HPC_JOB_MAPPING_MAX_JOB_ID_BYTES", "BYTES", kNoJobFiles, ignored},
    {"hpc-job-mapping-max-jobs-per-file", "", "DCGM_HPC_JOB_MAPPING_MAX_JOBS_PER_FILE", "COUNT", kNoJobFiles, ignored},
});
// clang-format on

std::string rows(Flag::Use use) {
  std::string text;
  for (const Flag& flag : kFlags) {
    if (flag.use == use) {
      std::string spelling = fmt::format("`--{}`", trim(fmt::format("{} {}", flag.name, flag.value_name)));
      if (!flag.alias.empty()) {
        spelling = fmt::format("`-{}`, {}", flag.alias, spelling);
      }
      std::string variables;
      if (!flag.variables.empty()) {
        variables = fmt::format("`{}`", join(split_words(flag.variables), "`, `"));
      }
      text += fmt::format("| {} | {} | {} |\n", spelling, variables, flag.help);
    }
  }
  return text;
}

}  // namespace

std::span<const Flag> serve_flags() { return kFlags; }

std::string flags_reference() {
  return fmt::format(R"(# Flags of `gpusleuth serve`

Generated by `scripts/update-docs` from `src/cli/serve/serve_flags.cpp`. A flag overrides its variable, and a variable
overrides the configuration file. One dash or two both work, and a switch is turned off with `=false`. The host
label is `NODE_NAME` where that is set, else the host's name. Any error ends the agent with status 3.

| Flag | Variable | Meaning |
|---|---|---|
{}
## Refused

gpusleuth cannot do what these ask for, and running without it would export the wrong series.
A switch that is off, an empty value and dcgm-exporter's own default are accepted.

| Flag | Variable | Asks for |
|---|---|---|
{}
## Accepted with a notice

| Flag | Variable | Why it has no effect |
|---|---|---|
{})",
                     rows(works), rows(refused), rows(ignored));
}

}  // namespace gpusleuth
