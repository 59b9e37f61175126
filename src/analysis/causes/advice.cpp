#include "analysis/causes/advice.hpp"

#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

// When a piece of advice applies.
struct Condition {
  std::string_view words;  // for the reference page
  bool (*holds)(const CauseDetails&);
  Blame blame = Blame::either;  // the first condition that holds and is not `either` decides
};

constexpr Condition kAlways{"", [](const CauseDetails&) { return true; }};
// Where the framework is not known, the advice for each is given.
bool may_use(const CauseDetails& details, std::string_view framework) {
  const std::string known = details.job.trait(traits::kFramework);
  return known.empty() || known == framework;
}

// With about one CPU in use no loader's worker is busy, so the time goes in the training loop itself.
bool loop_is_busy(const CauseDetails& details) {
  return details.means[Signal::job_cores] >= 0.8 && details.means[Signal::job_cores] < 1.3 &&
         details.measures[Measure::util] >= kQuietUtil;
}

bool has_small_kernels(const CauseDetails& details) {
  return 100 * details.measures[Measure::sm] < 0.5 * details.measures[Measure::util];
}

bool saves_much(const CauseDetails& details) {
  return details.means[Signal::job_write_bytes] >= 50e6 && details.mostly_writes();
}

bool is_one_thread(const CauseDetails& details) { return details.leaf == "thread" || details.leaf == "starved"; }

constexpr Condition kPytorch{"PyTorch", [](const CauseDetails& details) { return may_use(details, "pytorch"); }};
constexpr Condition kTensorflow{"TensorFlow",
                                [](const CauseDetails& details) { return may_use(details, "tensorflow"); }};
constexpr Condition kJax{"JAX", [](const CauseDetails& details) {
                           return may_use(details, "jax") && details.means.has(Signal::job_cores) &&
                                  details.measures.has(Measure::util);
                         }};
constexpr Condition kSaves{"it writes a lot",
                           [](const CauseDetails& details) { return is_one_thread(details) && saves_much(details); }};
constexpr Condition kTorchLaunches{"PyTorch, one CPU busy, small kernels", [](const CauseDetails& details) {
                                     return is_one_thread(details) && kPytorch.holds(details) &&
                                            loop_is_busy(details) && has_small_kernels(details);
                                   }};
constexpr Condition kTorchLoop{"PyTorch, one CPU busy", [](const CauseDetails& details) {
                                 return is_one_thread(details) && kPytorch.holds(details) && loop_is_busy(details) &&
                                        !saves_much(details);
                               }};
constexpr Condition kTorchLoader{"PyTorch, otherwise", [](const CauseDetails& details) {
                                   return is_one_thread(details) && kPytorch.holds(details) && !loop_is_busy(details) &&
                                          !saves_much(details);
                                 }};
constexpr Condition kPreparesData{"it neither writes a lot nor runs small kernels", [](const CauseDetails& details) {
                                    return !kSaves.holds(details) && !kTorchLaunches.holds(details);
                                  }};
constexpr Condition kMayServe{"its CPUs are mostly idle, or not recorded", [](const CauseDetails& details) {
                                return is_unknown_or_below(details.means[Signal::job_cores], 0.5);
                              }};
constexpr Condition kGaps{"it has short waits", [](const CauseDetails& details) { return details.leaf == "gaps"; }};
constexpr Condition kNoGaps{"otherwise", [](const CauseDetails& details) { return details.leaf != "gaps"; }};
constexpr Condition kSpins{"kernels spin",
                           [](const CauseDetails& details) { return details.measures[Measure::spinning] >= 0.5; }};
constexpr Condition kTorchTraffic{
    "PyTorch, no spin", [](const CauseDetails& details) { return kPytorch.holds(details) && !kSpins.holds(details); }};
constexpr Condition kTfTraffic{"TensorFlow, no spin", [](const CauseDetails& details) {
                                 return kTensorflow.holds(details) && !kSpins.holds(details);
                               }};
constexpr Condition kPaused{"PFC pauses a RoCE port", [](const CauseDetails& details) {
                              return details.means[Signal::rdma_paused] >= kSignificantPauseShare;
                            }};
constexpr Condition kCompetitor{
    "another process competes",
    [](const CauseDetails& details) { return !details.job.trait(traits::kCompetitor).empty(); }, Blame::node};
constexpr Condition kCapped{"its cgroup has a cap",
                            [](const CauseDetails& details) { return !details.job.trait(traits::kDataCap).empty(); },
                            Blame::node};
constexpr Condition kSmallReads{"reads are small",
                                [](const CauseDetails& details) { return details.has_small_reads(); }, Blame::code};
constexpr Condition kWrites{"it mostly writes", [](const CauseDetails& details) { return details.mostly_writes(); }};
constexpr Condition kNoNvme{"it reads from no NVMe drive", [](const CauseDetails& details) {
                              return !saves_much(details) && !contains(details.disk.trait(traits::kDiskType), "NVMe");
                            }};
constexpr Condition kTorchReads{
    "PyTorch, it reads", [](const CauseDetails& details) { return kPytorch.holds(details) && !saves_much(details); }};
constexpr Condition kTfReads{"TensorFlow, it reads", [](const CauseDetails& details) {
                               return kTensorflow.holds(details) && !saves_much(details);
                             }};
constexpr Condition kNarrowLink{"a slow link", [](const CauseDetails& details) {
                                  return details.means[Signal::pcie_width] < 15 ||
                                         details.means[Signal::pcie_gen] < 3.5;
                                }};
constexpr Condition kQuota{"a quota", [](const CauseDetails& details) { return details.leaf == "quota"; }};
constexpr Condition kAllCpus{"all CPUs are busy", [](const CauseDetails& details) { return details.leaf == "cpus"; }};
constexpr Condition kCrowded{"others use the CPUs",
                             [](const CauseDetails& details) {
                               return details.leaf == "cpus" &&
                                      details.means[Signal::job_cores] < 0.6 * details.means[Signal::job_allowed_cores];
                             },
                             Blame::node};
constexpr Condition kTfThread{"TensorFlow, one thread", [](const CauseDetails& details) {
                                return details.leaf == "thread" && kTensorflow.holds(details);
                              }};
constexpr Condition kAtLimit{"at its cgroup's limit",
                             [](const CauseDetails& details) { return details.leaf == "memory_limit"; }};
constexpr Condition kHostMemory{"the host's memory",
                                [](const CauseDetails& details) { return details.leaf == "host_leak"; }};
constexpr Condition kTorchGpuMemory{"PyTorch, GPU memory", [](const CauseDetails& details) {
                                      return details.leaf != "host_leak" && kPytorch.holds(details);
                                    }};
constexpr Condition kTfGpuMemory{"TensorFlow, GPU memory", [](const CauseDetails& details) {
                                   return details.leaf != "host_leak" && kTensorflow.holds(details);
                                 }};

struct Advice {
  Id cause;
  const Condition* when;
  std::string_view text;
};

// For the causes that share them.
constexpr std::string_view kSaveLess =
    "The job writes a lot while the GPU waits. Save checkpoints less often, or in the background.";
constexpr std::string_view kLaunchLess =
    "PyTorch: the kernels end faster than Python starts them. Raise the batch size, or replay them as a CUDA graph "
    "with torch.compile(mode=\"reduce-overhead\").";
constexpr std::string_view kTrimLoop =
    "PyTorch: the training loop itself keeps the GPU waiting. Take .item(), .cpu() and the preparing of data out of "
    "the step, and leave CUDA_LAUNCH_BLOCKING unset.";
constexpr std::string_view kFindPauses =
    "The switch pauses this node's RoCE traffic, so tell the network's operator. There are three usual causes: a node "
    "that sends pauses (see gpusleuth_rdma_port_paused_seconds_total{direction=\"transmit\"}), a full link between "
    "switches, or ECN thresholds so high that PFC pauses before ECN marks.";
constexpr std::string_view kKeepShapes =
    "JAX: each new input shape causes another compilation, so pad the batches to a few shapes. JAX_LOG_COMPILES=1 "
    "shows each "
    "compilation.";

// In the order in which to try them.
// clang-format off
constexpr auto kAdvice = std::to_array<Advice>({
    {Id::cause_compute_bound, &kGaps, "The job is healthy, with a little left to gain. Look for .item(), empty_cache() and other waits for the GPU within the step."},
    {Id::cause_compute_bound, &kNoGaps, "The job is healthy. Do not chase 100%: well-tuned training keeps about 90% of the SMs and 60% of the tensor cores active."},
    {Id::cause_busy, &kAlways, "Nothing here looks wrong, so do not chase 100% utilisation. Judge any change by the job's steps per second."},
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
    {Id::cause_transfer_bound, &kNarrowLink, "The link is narrower than x16 or older than Gen4. Run gpusleuth doctor to see whether that is a fault."},
    {Id::cause_transfer_bound, &kPytorch, "PyTorch: set pin_memory=True, and copy the next batch with non_blocking=True on a stream of its own."},
    {Id::cause_transfer_bound, &kTensorflow, "TensorFlow: end the dataset with tf.data.experimental.prefetch_to_device."},
    {Id::cause_transfer_bound, &kAlways, "Copy fewer bytes: send data as uint8 and convert it on the GPU, and keep data that is used again on the GPU."},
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
    {Id::cause_starved, &kMayServe, "If this is a server that waits for requests, it is not slow. To use the GPU better, batch the requests or share the GPU."},
    {Id::cause_cpu_bound, &kQuota, "Raise the quota: docker --cpus, the pod's CPU limit, or Slurm's --cpus-per-task. Start no more workers than it allows."},
    {Id::cause_cpu_bound, &kCrowded, "Other programs use the node's CPUs. Move them, or reserve CPUs for the job."},
    {Id::cause_cpu_bound, &kAllCpus, "More workers will not help. Ask for more CPUs, or set OMP_NUM_THREADS=1 in the workers."},
    {Id::cause_cpu_bound, &kSaves, kSaveLess},
    {Id::cause_cpu_bound, &kTorchLaunches, kLaunchLess},
    {Id::cause_cpu_bound, &kTorchLoop, kTrimLoop},
    {Id::cause_cpu_bound, &kTorchLoader, "PyTorch: raise the DataLoader's num_workers, with persistent_workers=True. If the busy thread is the training loop, use torch.compile."},
    {Id::cause_cpu_bound, &kTfThread, "TensorFlow: give map() num_parallel_calls=tf.data.AUTOTUNE, and end the dataset with prefetch()."},
    {Id::cause_cpu_bound, &kJax, kKeepShapes},
    {Id::cause_cpu_bound, &kPreparesData, "Do less work for each sample: prepare the data once and cache it, or decode on the GPU (DALI)."},
    {Id::cause_storage_bound, &kCapped, "Raise the cgroup's cap on reads, or read the data once and keep it in memory."},
    {Id::cause_storage_bound, &kCompetitor, "Stop the other process, or move it to another disk. ionice -c3 -p PID helps only under the BFQ and mq-deadline schedulers."},
    {Id::cause_storage_bound, &kWrites, "Write checkpoints and logs less often, in the background, or to a local disk."},
    {Id::cause_storage_bound, &kSmallReads, "Pack the samples into shards of 100 MB or more (WebDataset, TFRecord), and read those in order."},
    {Id::cause_storage_bound, &kNoNvme, "Copy the data to a local NVMe drive first. A cloud volume may have a rate cap of its own."},
    {Id::cause_storage_bound, &kTorchReads, "PyTorch: keep more reads in flight, with num_workers and prefetch_factor."},
    {Id::cause_storage_bound, &kTfReads, "TensorFlow: use interleave() with parallel calls, then cache() and prefetch()."},
    {Id::cause_network_bound, &kAlways, "If the traffic is training data, cache it on a local disk after the first epoch, and compress it."},
    {Id::cause_network_bound, &kAlways, "If the traffic is NCCL's, it may have fallen back to TCP. Pass a log made with NCCL_DEBUG=INFO to gpusleuth doctor."},
    {Id::cause_memory_pressure, &kAtLimit, "Raise the job's memory limit: docker --memory, the pod's limit, or Slurm's --mem."},
    {Id::cause_memory_pressure, &kAlways, "Use less host memory: fewer workers and prefetched batches, a smaller shuffle buffer, and data that is streamed instead of mapped."},
    {Id::cause_straggler, &kAlways, "Run gpusleuth doctor on the node, and swap the ranks' GPUs. If the same GPU stays slow, the node is at fault."},
    {Id::cause_straggler, &kAlways, "If the same rank stays slow, even out the work: batches of similar length, pipeline stages of similar size, and no extra duties for rank 0."},
    {Id::cause_throttled, &kAlways, "Check the fans, air flow, inlet temperature and heat sink. If the GPU is cool, check the power supplies. gpusleuth doctor tells which of the two it is."},
    {Id::cause_hang, &kPaused, kFindPauses},
    {Id::cause_hang, &kAlways, "Dump every rank's stack to find the one that is not in the collective, pass all ranks' logs to gpusleuth doctor, and restart the job."},
    {Id::cause_idle, &kAlways, "Give the GPU back while nothing runs, or share it (MIG, time slicing). Prepare data on a machine without a GPU."},
    {Id::cause_shared_gpu, &kAlways, "Give the job a GPU of its own: choose a free one with CUDA_VISIBLE_DEVICES, or ask the scheduler for one that is not shared."},
    {Id::cause_shared_gpu, &kAlways, "If the other process is a leftover of an earlier job, end it. If the sharing is intended, MPS or MIG lets both run at once."},
    {Id::cause_leak, &kTorchGpuMemory, "PyTorch: look for tensors that are kept from step to step, such as a loss that is summed without .item() or .detach()."},
    {Id::cause_leak, &kTfGpuMemory, "TensorFlow: look for models or tf.function traces that are made inside the loop."},
    {Id::cause_leak, &kHostMemory, "Look for lists that grow with each step. Forked workers also copy a large Python list bit by bit: keep it in a NumPy array."},
    {Id::cause_leak, &kAlways, "This finding rests on the amount of memory in use, which cannot tell a leak from fragmentation."},
});

constexpr auto kTimeline = "gpusleuth run --timeline -- COMMAND";
constexpr auto kNextCommands = std::to_array<std::pair<Id, std::string_view>>({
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

void advise(const CauseDetails& details, Cause& cause) {
  for (const Advice& advice : kAdvice) {
    if (advice.cause == cause.id && advice.when->holds(details)) {
      cause.advice.emplace_back(advice.text);
      if (cause.blame == Blame::either) {
        cause.blame = advice.when->blame;
      }
    }
  }
  const auto* command = std::ranges::find(kNextCommands, cause.id, &std::pair<Id, std::string_view>::first);
  if (command != kNextCommands.end()) {
    cause.next_command = command->second;
  }
}

std::string describe_advice() {
  std::string out = "| Cause | When | Advice |\n|---|---|---|\n";
  for (const Advice& advice : kAdvice) {
    out += fmt::format("| `{}` | {} | {} |\n", info(advice.cause).name, advice.when->words, advice.text);
  }
  out += "\n| Cause | The command to run next |\n|---|---|\n";
  for (const auto& [cause, command] : kNextCommands) {
    out += fmt::format("| `{}` | `{}` |\n", info(cause).name, command);
  }
  return out;
}

}  // namespace gpusleuth::analysis
