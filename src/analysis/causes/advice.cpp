#include "analysis/causes/advice.hpp"

#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

struct Condition {
  std::string_view words;
  bool (*holds)(const Situation&);
  Blame blame = Blame::either;  // the first that says more decides
};

constexpr Condition kAlways{"", [](const Situation&) { return true; }};
// Where the framework is not known, the advice for each is given.
bool may_use(const Situation& s, std::string_view framework) {
  const std::string known = s.job.trait(traits::kFramework);
  return known.empty() || known == framework;
}

// With about one CPU in use no loader's worker is busy, so the time goes in the training loop itself.
bool loop_is_busy(const Situation& s) {
  return s.means[Signal::job_cores] >= 0.8 && s.means[Signal::job_cores] < 1.3 &&
         s.measures[Measure::util] >= kQuietUtil;
}

bool has_small_kernels(const Situation& s) { return 100 * s.measures[Measure::sm] < 0.5 * s.measures[Measure::util]; }

bool saves_much(const Situation& s) { return s.means[Signal::job_write_bytes] >= 50e6 && s.mostly_writes(); }

bool is_one_thread(const Situation& s) { return s.leaf == "thread" || s.leaf == "starved"; }

constexpr Condition kPytorch{"PyTorch", [](const Situation& s) { return may_use(s, "pytorch"); }};
constexpr Condition kTensorflow{"TensorFlow", [](const Situation& s) { return may_use(s, "tensorflow"); }};
constexpr Condition kJax{"JAX", [](const Situation& s) {
                           return may_use(s, "jax") && s.means.has(Signal::job_cores) && s.measures.has(Measure::util);
                         }};
constexpr Condition kSaves{"it writes much", [](const Situation& s) { return is_one_thread(s) && saves_much(s); }};
constexpr Condition kTorchLaunches{"PyTorch, one CPU busy, small kernels", [](const Situation& s) {
                                     return is_one_thread(s) && kPytorch.holds(s) && loop_is_busy(s) &&
                                            has_small_kernels(s);
                                   }};
constexpr Condition kTorchLoop{"PyTorch, one CPU busy", [](const Situation& s) {
                                 return is_one_thread(s) && kPytorch.holds(s) && loop_is_busy(s) && !saves_much(s);
                               }};
constexpr Condition kTorchLoader{"PyTorch, otherwise", [](const Situation& s) {
                                   return is_one_thread(s) && kPytorch.holds(s) && !loop_is_busy(s) && !saves_much(s);
                                 }};
constexpr Condition kPreparesData{"it neither writes much nor runs small kernels",
                                  [](const Situation& s) { return !kSaves.holds(s) && !kTorchLaunches.holds(s); }};
constexpr Condition kMayServe{"its CPUs may rest",
                              [](const Situation& s) { return !(s.means[Signal::job_cores] >= 0.5); }};
constexpr Condition kGaps{"it has short waits", [](const Situation& s) { return s.leaf == "gaps"; }};
constexpr Condition kNoGaps{"otherwise", [](const Situation& s) { return s.leaf != "gaps"; }};
constexpr Condition kSpins{"kernels spin", [](const Situation& s) { return s.measures[Measure::spinning] >= 0.5; }};
constexpr Condition kTorchTraffic{"PyTorch, no spin",
                                  [](const Situation& s) { return kPytorch.holds(s) && !kSpins.holds(s); }};
constexpr Condition kTfTraffic{"TensorFlow, no spin",
                               [](const Situation& s) { return kTensorflow.holds(s) && !kSpins.holds(s); }};
constexpr Condition kPaused{"PFC pauses a RoCE port",
                            [](const Situation& s) { return s.means[Signal::rdma_paused] >= kTellingPauseShare; }};
constexpr Condition kRival{"another process competes",
                           [](const Situation& s) { return !s.job.trait(traits::kRival).empty(); }, Blame::node};
constexpr Condition kCapped{"its cgroup has a cap",
                            [](const Situation& s) { return !s.job.trait(traits::kDataCap).empty(); }, Blame::node};
constexpr Condition kSmallReads{"reads are small", [](const Situation& s) { return s.has_small_reads(); }, Blame::code};
constexpr Condition kWrites{"it mostly writes", [](const Situation& s) { return s.mostly_writes(); }};
constexpr Condition kNoNvme{"it reads from no NVMe drive", [](const Situation& s) {
                              return !saves_much(s) && !contains(s.disk.trait(traits::kDiskType), "NVMe");
                            }};
constexpr Condition kTorchReads{"PyTorch, it reads",
                                [](const Situation& s) { return kPytorch.holds(s) && !saves_much(s); }};
constexpr Condition kTfReads{"TensorFlow, it reads",
                             [](const Situation& s) { return kTensorflow.holds(s) && !saves_much(s); }};
constexpr Condition kNarrowLink{"a slow link", [](const Situation& s) {
                                  return s.means[Signal::pcie_width] < 15 || s.means[Signal::pcie_gen] < 3.5;
                                }};
constexpr Condition kQuota{"a quota", [](const Situation& s) { return s.leaf == "quota"; }};
constexpr Condition kAllCpus{"all CPUs are busy", [](const Situation& s) { return s.leaf == "cpus"; }};
constexpr Condition kCrowded{"others use the CPUs",
                             [](const Situation& s) {
                               return s.leaf == "cpus" &&
                                      s.means[Signal::job_cores] < 0.6 * s.means[Signal::job_allowed_cores];
                             },
                             Blame::node};
constexpr Condition kTfThread{"TensorFlow, one thread",
                              [](const Situation& s) { return s.leaf == "thread" && kTensorflow.holds(s); }};
constexpr Condition kAtLimit{"at its cgroup's limit", [](const Situation& s) { return s.leaf == "memory_limit"; }};
constexpr Condition kHostMemory{"the host's memory", [](const Situation& s) { return s.leaf == "host_leak"; }};
constexpr Condition kTorchGpuMemory{"PyTorch, GPU memory",
                                    [](const Situation& s) { return s.leaf != "host_leak" && kPytorch.holds(s); }};
constexpr Condition kTfGpuMemory{"TensorFlow, GPU memory",
                                 [](const Situation& s) { return s.leaf != "host_leak" && kTensorflow.holds(s); }};

struct Advice {
  Id cause;
  const Condition* when;
  std::string_view text;
};

// For the causes that share them.
constexpr std::string_view kSaveLess =
    "The job writes much while the GPU waits. Save checkpoints less often, or in the background.";
constexpr std::string_view kLaunchLess =
    "PyTorch: the kernels end faster than Python starts them. Raise the batch size, or replay them as a CUDA graph "
    "with torch.compile(mode=\"reduce-overhead\").";
constexpr std::string_view kTrimLoop =
    "PyTorch: the training loop itself keeps the GPU waiting. Take .item(), .cpu() and the preparing of data out of "
    "the step, and leave CUDA_LAUNCH_BLOCKING unset.";
constexpr std::string_view kFindPauses =
    "The switch pauses this node's RoCE traffic, so tell the network's operator. The cause is a node that sends "
    "pauses, which gpusleuth_rdma_port_paused_seconds_total{direction=\"transmit\"} shows, or a full link between "
    "switches, or ECN that does not mark before PFC pauses.";
constexpr std::string_view kKeepShapes =
    "JAX: each new shape compiles again, so pad the batches to a few shapes. JAX_LOG_COMPILES=1 shows each "
    "compilation.";

// In the order in which to try them.
// clang-format off
constexpr auto kAdvice = std::to_array<Advice>({
    {Id::cause_compute_bound, &kGaps, "The job is sound, and a little is left to gain: look for .item(), empty_cache() and other waits for the GPU within the step."},
    {Id::cause_compute_bound, &kNoGaps, "The job is healthy. Do not chase 100%: well-tuned training keeps about 90% of the SMs and 60% of the tensor cores active."},
    {Id::cause_busy, &kAlways, "Nothing here looks wrong, so do not chase 100%. Judge changes by steps a second."},
    {Id::cause_memory_bound, &kPytorch, "PyTorch: fuse element-wise kernels with torch.compile, and use fused attention and optimisers (fused=True)."},
    {Id::cause_memory_bound, &kTensorflow, "TensorFlow: fuse kernels with tf.function(jit_compile=True)."},
    {Id::cause_memory_bound, &kAlways, "Move fewer bytes: keep tensors in BF16 or FP8, and for inference quantise the weights and batch more requests."},
    {Id::cause_underfilled, &kAlways, "Raise the batch size, as far as the GPU's memory allows."},
    {Id::cause_underfilled, &kPytorch, "PyTorch: replay small kernels as a CUDA graph, with torch.compile(mode=\"reduce-overhead\")."},
    {Id::cause_underfilled, &kTensorflow, "TensorFlow: use jit_compile=True, and raise steps_per_execution."},
    {Id::cause_underfilled, &kAlways, "In kernels of your own, use blocks of 128 to 256 threads, and several blocks for each SM."},
    {Id::cause_tensor_unused, &kPytorch, "PyTorch: allow TF32 with torch.set_float32_matmul_precision(\"high\"), or use torch.autocast with bfloat16."},
    {Id::cause_tensor_unused, &kTensorflow, "TensorFlow: call keras.mixed_precision.set_global_policy(\"mixed_bfloat16\")."},
    {Id::cause_tensor_unused, &kAlways, "Make matrix sizes multiples of 8. A job that multiplies no matrices is fine as it is."},
    {Id::cause_transfer_bound, &kNarrowLink, "The link is narrower than x16 or older than Gen4. gpusleuth doctor says whether it should be."},
    {Id::cause_transfer_bound, &kPytorch, "PyTorch: set pin_memory=True, and copy the next batch with non_blocking=True on a stream of its own."},
    {Id::cause_transfer_bound, &kTensorflow, "TensorFlow: end the dataset with tf.data.experimental.prefetch_to_device."},
    {Id::cause_transfer_bound, &kAlways, "Send less: copy uint8 and convert on the GPU, and keep what is reused there."},
    {Id::cause_comm_bound, &kPaused, kFindPauses},
    {Id::cause_comm_bound, &kSpins, "The GPUs wait for seconds on end for a rank that does something else, such as saving, evaluating or loading. Share that work among the ranks, or do it in the background."},
    {Id::cause_comm_bound, &kTorchTraffic, "PyTorch: overlap collectives with the backward pass (DDP's bucket_cap_mb, FSDP's prefetch), and accumulate gradients under no_sync()."},
    {Id::cause_comm_bound, &kTfTraffic, "TensorFlow: set bytes_per_pack in CommunicationOptions, so that all-reduce overlaps the backward pass."},
    {Id::cause_comm_bound, &kAlways, "Balance the ranks' and stages' work, use more micro-batches, and keep tensor parallelism within NVLink and as small as fits."},
    {Id::cause_comm_bound, &kAlways, "To rule out the links, pass all_reduce_perf's output to gpusleuth doctor."},
    {Id::cause_starved, &kSaves, kSaveLess},
    {Id::cause_starved, &kTorchLaunches, kLaunchLess},
    {Id::cause_starved, &kTorchLoop, kTrimLoop},
    {Id::cause_starved, &kTorchLoader, "PyTorch: raise the DataLoader's num_workers, and take .item(), .cpu() and CPU offload out of the step."},
    {Id::cause_starved, &kTensorflow, "TensorFlow: use num_parallel_calls and prefetch with tf.data.AUTOTUNE, and run the step in tf.function."},
    {Id::cause_starved, &kJax, kKeepShapes},
    {Id::cause_starved, &kMayServe, "A server that waits for requests is not slow: batch them, or share the GPU."},
    {Id::cause_cpu_bound, &kQuota, "Raise the quota: docker --cpus, the pod's CPU limit, or Slurm's --cpus-per-task. Start no more workers than it allows."},
    {Id::cause_cpu_bound, &kCrowded, "Other programs use the node's CPUs. Move them, or reserve CPUs for the job."},
    {Id::cause_cpu_bound, &kAllCpus, "More workers will not help. Ask for more CPUs, or set OMP_NUM_THREADS=1 in the workers."},
    {Id::cause_cpu_bound, &kSaves, kSaveLess},
    {Id::cause_cpu_bound, &kTorchLaunches, kLaunchLess},
    {Id::cause_cpu_bound, &kTorchLoop, kTrimLoop},
    {Id::cause_cpu_bound, &kTorchLoader, "PyTorch: raise the DataLoader's num_workers, with persistent_workers=True. If the busy thread is the training loop, use torch.compile."},
    {Id::cause_cpu_bound, &kTfThread, "TensorFlow: give map() num_parallel_calls=tf.data.AUTOTUNE, and end the dataset with prefetch()."},
    {Id::cause_cpu_bound, &kJax, kKeepShapes},
    {Id::cause_cpu_bound, &kPreparesData, "Do less for each sample: prepare the data once and cache it, or decode on the GPU (DALI)."},
    {Id::cause_storage_bound, &kCapped, "Raise the cgroup's cap on reads, or read the data once and keep it in memory."},
    {Id::cause_storage_bound, &kRival, "Stop the other process, or move it to another disk. ionice -c3 -p PID helps only under the BFQ and mq-deadline schedulers."},
    {Id::cause_storage_bound, &kWrites, "Write checkpoints and logs less often, in the background, or to a local disk."},
    {Id::cause_storage_bound, &kSmallReads, "Pack the samples into shards of 100 MB or more (WebDataset, TFRecord), and read those in order."},
    {Id::cause_storage_bound, &kNoNvme, "Copy the data to a local NVMe drive first. A cloud volume may have a rate cap of its own."},
    {Id::cause_storage_bound, &kTorchReads, "PyTorch: keep more reads in flight, with num_workers and prefetch_factor."},
    {Id::cause_storage_bound, &kTfReads, "TensorFlow: use interleave() with parallel calls, then cache() and prefetch()."},
    {Id::cause_network_bound, &kAlways, "If this is data, cache it on a local disk after the first epoch, and compress it."},
    {Id::cause_network_bound, &kAlways, "If this is NCCL, it may have fallen back to TCP: pass a log made with NCCL_DEBUG=INFO to gpusleuth doctor."},
    {Id::cause_memory_pressure, &kAtLimit, "Raise the job's memory limit: docker --memory, the pod's limit, or Slurm's --mem."},
    {Id::cause_memory_pressure, &kAlways, "Hold less: fewer workers and prefetched batches, a smaller shuffle buffer, and data that is streamed instead of mapped."},
    {Id::cause_straggler, &kAlways, "Run gpusleuth doctor on the node, and swap the ranks' GPUs: if the slowness stays with the GPU, it is the node's."},
    {Id::cause_straggler, &kAlways, "If it follows the rank, even out the work: batches of like length, stages of like size, and no extra duties for rank 0."},
    {Id::cause_throttled, &kAlways, "Check the fans, air flow, inlet temperature and heat sink; if it is cool, the power supplies. gpusleuth doctor tells which."},
    {Id::cause_hang, &kPaused, kFindPauses},
    {Id::cause_hang, &kAlways, "Dump every rank's stack to find the one that is not in the collective, pass all ranks' logs to gpusleuth doctor, and restart the job."},
    {Id::cause_idle, &kAlways, "Give the GPU back while nothing runs, or share it (MIG, time slicing). Do the preparation on a machine without one."},
    {Id::cause_shared_gpu, &kAlways, "Give the job a GPU of its own: choose a free one with CUDA_VISIBLE_DEVICES, or ask the scheduler for one that is not shared."},
    {Id::cause_shared_gpu, &kAlways, "If the other process is a leftover of an earlier job, end it. If the sharing is meant, MPS or MIG lets both run at once."},
    {Id::cause_leak, &kTorchGpuMemory, "PyTorch: look for tensors that are kept from step to step, such as a loss that is summed without .item() or .detach()."},
    {Id::cause_leak, &kTfGpuMemory, "TensorFlow: look for models or tf.function traces that are made inside the loop."},
    {Id::cause_leak, &kHostMemory, "Look for lists that grow with each step. Forked workers also copy a large Python list bit by bit: keep it in a NumPy array."},
    {Id::cause_leak, &kAlways, "No driver shows fragmentation, so this is the trend of the memory that is held."},
});

constexpr auto kTimeline = "gpusleuth run --timeline -- COMMAND";
constexpr auto kNextLooks = std::to_array<std::pair<Id, std::string_view>>({
    {Id::cause_busy, kTimeline},
    {Id::cause_memory_bound, "ncu --section SpeedOfLight --section MemoryWorkloadAnalysis --launch-skip 1000 --launch-count 50 COMMAND"},
    {Id::cause_underfilled, "ncu --section LaunchStats --section Occupancy --launch-skip 1000 --launch-count 50 COMMAND"},
    {Id::cause_tensor_unused, "ncu --section ComputeWorkloadAnalysis --launch-skip 1000 --launch-count 50 COMMAND"},
    {Id::cause_transfer_bound, kTimeline},
    {Id::cause_comm_bound, kTimeline},
    {Id::cause_starved, kTimeline},
    {Id::cause_straggler, kTimeline},
    {Id::cause_cpu_bound, "gpusleuth run --pid PID --duration 1m --report flame.html"},
    {Id::cause_storage_bound, "pidstat -d 5"},
    {Id::cause_shared_gpu, "nvidia-smi pmon -c 5"},
    {Id::cause_hang, "py-spy dump --pid PID"},
});
// clang-format on

}  // namespace

void advise(const Situation& situation, Cause& cause) {
  for (const Advice& advice : kAdvice) {
    if (advice.cause == cause.id && advice.when->holds(situation)) {
      cause.advice.emplace_back(advice.text);
      if (cause.blame == Blame::either) {
        cause.blame = advice.when->blame;
      }
    }
  }
  const auto* look = std::ranges::find(kNextLooks, cause.id, &std::pair<Id, std::string_view>::first);
  cause.next_look = look == kNextLooks.end() ? "" : look->second;
}

std::string describe_advice() {
  std::string out = "| Cause | Where | Advice |\n|---|---|---|\n";
  for (const Advice& advice : kAdvice) {
    out += fmt::format("| `{}` | {} | {} |\n", info(advice.cause).name, advice.when->words, advice.text);
  }
  out += "\n| Cause | The next look |\n|---|---|\n";
  for (const auto& [cause, command] : kNextLooks) {
    out += fmt::format("| `{}` | `{}` |\n", info(cause).name, command);
  }
  return out;
}

}  // namespace gpusleuth::analysis
