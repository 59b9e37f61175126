#include "sources/job/job_reader.hpp"

#include <sys/stat.h>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kMostAsked = 8;

// The kernel gives its first process id namespace this number.
bool sees_host_pids() {
  constexpr ino_t kFirstNamespace = 0xEFFFFFFC;
  struct stat about{};
  return stat("/proc/self/ns/pid", &about) != 0 || about.st_ino == kFirstNamespace;
}

}  // namespace

JobReader::JobReader(Settings settings)
    : settings_(std::move(settings)), tree_(root_ / "proc", settings_.pid), storage_(root_), cgroup_(root_) {
  if (settings_.reaper != 0) {
    tree_.adopt_orphans_of(settings_.reaper, settings_.helpers);
  }
}

void JobReader::find_framework() {
  const std::vector<unsigned> pids = tree_.by_activity();
  for (size_t at = 0; at < std::min<size_t>(pids.size(), 2) && framework_.empty(); ++at) {
    const std::string maps = root_.text(fmt::format("proc/{}/maps", pids[at]));
    // PyTorch jobs load TensorFlow for TensorBoard's sake.
    if (contains(maps, "/libtorch")) {
      framework_ = "pytorch";
    } else if (contains(maps, "/jaxlib/")) {
      framework_ = "jax";
    } else if (contains(maps, "/libtensorflow")) {
      framework_ = "tensorflow";
    }
  }
}

Point JobReader::read(double time) {
  constexpr size_t kEarlyReads = 30;
  const double seconds = time - std::exchange(last_time_, time);
  Values values = tree_.read(time);
  Entity entity{.kind = EntityKind::job, .host = settings_.host, .workload = settings_.name};
  const std::vector<unsigned> pids = tree_.by_activity();
  const auto is_client = [&](unsigned pid) {
    return is_one_of(root_.text(fmt::format("proc/{}/comm", pid)), "docker docker-compose nerdctl kubectl srun ssh");
  };
  ++reads_;
  const size_t reads_between_searches = reads_ < kEarlyReads ? 2 : 10;
  if (reads_ % reads_between_searches == 0) {
    find_framework();
    find_open_devices();
    is_client_ = pids.size() <= 3 && values[Signal::job_cores] < 0.2 && std::ranges::any_of(pids, is_client);
  }
  if (values[Signal::job_io_wait] > 0) {
    storage_.read(tree_, time, values[Signal::job_read_bytes] + values[Signal::job_write_bytes]);
  }
  std::string cap;
  if (!pids.empty()) {
    cap = cgroup_.read(pids.front(), seconds, storage_.disk, values);
  }
  for (const auto& [key, text] :
       {std::pair(traits::kFramework, framework_), std::pair(traits::kDataMount, storage_.mount),
        std::pair(traits::kDataDisk, storage_.disk), std::pair(traits::kDataCap, cap),
        std::pair(traits::kCompetitor, storage_.competitor)}) {
    if (!text.empty()) {
      entity.traits[key] = text;
    }
  }
  // What was learnt stays when the job has gone.
  if (entity_) {
    entity.traits.insert(entity_->traits.begin(), entity_->traits.end());
  }
  if (!entity_ || *entity_ != entity) {
    entity_ = std::make_shared<const Entity>(std::move(entity));
  }
  // The figures of a client such as `docker run` say nothing about the job, and would hide the host's.
  if (is_client_ || !values.has(Signal::job_cores)) {
    values = {};
  }
  return {time, entity_, values};
}

void JobReader::sample_threads() {
  constexpr size_t kFirstReads = 10;
  tree_.sample_threads();
  // A job can fail at its first use of a GPU, between two reads.
  if (reads_ <= kFirstReads && gpus_.empty()) {
    tree_.find_members();
    find_open_devices();
  }
}

Owner JobReader::owner_of(unsigned pid) const {
  const auto known = tree_.describe(pid);
  if (!known || !sees_host_pids()) {
    return Owner::unknown;
  }
  if (known->is_member) {
    return Owner::job;
  }
  // With --gpus, a daemon may have started the process for the job.
  if (settings_.gpus.empty() || was_seen_on_gpu_ || known->is_older_than_root) {
    return Owner::other;
  }
  return Owner::unknown;
}

std::optional<std::map<unsigned, std::set<std::string>>> JobReader::holdings(const Frame& frame) const {
  if (!was_seen_on_gpu_) {
    return std::nullopt;
  }
  std::map<unsigned, std::map<unsigned, double>> memory;  // by process and GPU
  for (const Gpu& gpu : frame.gpus) {
    for (const GpuProcess& process : gpu.processes.value_or(std::vector<GpuProcess>())) {
      if (gpu.index && tree_.contains(process.pid)) {
        memory[process.pid][*gpu.index] += process.memory_bytes.value_or(0);
      }
    }
  }
  // Every rank may have a small context on the first GPU.
  std::map<unsigned, std::set<std::string>> holdings;
  for (const auto& [pid, by_gpu] : memory) {
    const double most = std::ranges::max_element(by_gpu, {}, [](const auto& entry) { return entry.second; })->second;
    for (const auto& [index, bytes] : by_gpu) {
      if (bytes >= most / 2) {
        holdings[pid].insert(std::to_string(index));
      }
    }
  }
  return holdings;
}

double JobReader::use_by_others(const Frame& frame) const {
  double largest = kUnknown;
  for (const Gpu& gpu : frame.gpus) {
    const auto is_jobs = [&](const GpuProcess& process) { return tree_.contains(process.pid); };
    if (!gpu.processes || !gpu.instances.empty() || std::ranges::none_of(*gpu.processes, is_jobs)) {
      continue;
    }
    double share = kUnknown;
    for (const GpuProcess& process : *gpu.processes) {
      if (process.utilization) {
        // Under MPS the server does the work of all its clients, ours too.
        const bool is_other = owner_of(process.pid) == Owner::other &&
                              !root_.text(fmt::format("proc/{}/comm", process.pid)).starts_with("nvidia-cuda-mps");
        if (!is_known(share)) {
          share = 0;
        }
        if (is_other) {
          share += process.utilization->front();
        }
      }
    }
    if (is_known(share)) {
      largest = std::fmax(largest, std::min(share, 1.0));
    }
  }
  return largest;
}

void JobReader::add_gpu(const Gpu& gpu, std::optional<unsigned> instance) {
  if (gpu.index && settings_.gpus.empty()) {
    gpus_[*gpu.index].insert(instance.value_or(0));
  }
}

bool JobReader::may_have_used(const Gpu& gpu, std::optional<unsigned> pid) const {
  // The kernel gives process ids in rising order, and loadavg ends with the newest.
  const std::string load = root_.text("proc/loadavg");
  const auto newest = parse_number<unsigned>(std::string_view(load).substr(load.rfind(' ') + 1));
  return has_opened(gpu) || (sees_host_pids() && pid > settings_.pid && pid <= newest);
}

bool JobReader::has_opened(const Gpu& gpu) const {
  if (gpu.identity.vendor == Vendor::amd) {
    return open_devices_.contains("kfd");
  }
  const auto minor = gpu.readings.get(Field::minor_number);
  return minor && open_devices_.contains(fmt::format("nvidia{:.0f}", *minor));
}

void JobReader::find_open_devices() {
  std::vector<unsigned> pids = tree_.by_activity();
  pids.resize(std::min(pids.size(), kMostAsked));
  for (const unsigned pid : pids) {
    for (const std::string& path : open_paths(root_ / "proc" / std::to_string(pid), false)) {
      const std::string_view name = cut(path, "/dev/").second;
      if (name == "kfd" || (name.starts_with("nvidia") && parse_number<unsigned>(name.substr(6)))) {
        open_devices_.emplace(name);
      }
    }
  }
}

bool JobReader::is_named(const Gpu& gpu) const {
  return std::ranges::any_of(settings_.gpus, [&](const std::string& name) {
    return name == "all" || parse_number<unsigned>(name) == gpu.index ||
           (name.size() > 4 && gpu.identity[Attribute::uuid].starts_with(name));
  });
}

// In a container the driver gives the host's process ids, or none. CUDA opens every GPU that it may see, so an open
// device counts only where something that we cannot name has come onto that GPU since the job began.
bool JobReader::has_unidentified_process(const Gpu& gpu) const {
  constexpr double kSmallestContextMib = 200;
  if (!has_opened(gpu)) {
    return false;
  }
  const auto& [earlier, earlier_mib] = at_start_.at(gpu.index.value_or(0));
  const bool any_counts = settings_.was_running || (gpu.identity.vendor == Vendor::nvidia && open_devices_.size() == 1);
  if (!gpu.processes || gpu.processes->empty()) {
    double others_mib = earlier_mib;
    if (any_counts) {
      others_mib = 0;
    }
    return !sees_host_pids() && gpu.readings.get(Field::fb_used) > others_mib + kSmallestContextMib;
  }
  return std::ranges::any_of(*gpu.processes, [&, &old = earlier](const GpuProcess& process) {
    return (any_counts || !old.contains(process.pid)) &&
           (!sees_host_pids() || !root_.exists(fmt::format("proc/{}", process.pid)));
  });
}

const std::map<unsigned, std::set<unsigned>>& JobReader::find_gpus(const Frame& frame) {
  for (const Gpu& gpu : frame.gpus) {
    if (!gpu.index || gpu.state == GpuState::unknown) {
      continue;
    }
    const unsigned index = *gpu.index;
    const bool named = is_named(gpu);
    const auto [start, is_first] =
        at_start_.try_emplace(index, std::set<unsigned>(), gpu.readings.get(Field::fb_used).value_or(0));
    for (const GpuProcess& process : gpu.processes.value_or(std::vector<GpuProcess>())) {
      if (is_first) {
        start->second.first.insert(process.pid);
      }
      if (named && is_client_ && sees_host_pids()) {
        tree_.adopt(process.pid);
      }
      if (tree_.contains(process.pid)) {
        was_seen_on_gpu_ = was_seen_on_gpu_ || !is_client_;
        add_gpu(gpu, process.instance);
      }
    }
    if (named || (settings_.gpus.empty() && !gpus_.contains(index) && has_unidentified_process(gpu))) {
      has_guessed_ = !named;
      std::set<unsigned>& instances = gpus_[index];
      std::ranges::transform(gpu.instances, std::inserter(instances, instances.end()), &GpuInstance::id);
    }
  }
  return gpus_;
}

}  // namespace gpusleuth
