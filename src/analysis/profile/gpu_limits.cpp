// The `cause.` findings of a profile: a GPU that is busy need not be efficient.

#include <algorithm>

#include "analysis/profile/aligned_ranks.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;
using Found = std::optional<ProfileFinding>;

// Makes a warning whose summary is `what`, followed by "for 38% of the time".
ProfileFinding make(Id id, double share, std::string_view what, std::string evidence, std::vector<std::string> advice) {
  return {.id = id,
          .share = share,
          .lost = share,
          .summary = fmt::format("{} for {} of the time", what, as_percent(share)),
          .evidence = {std::move(evidence)},
          .advice = std::move(advice)};
}

// A trace need not name the GPU's model, but only AMD's libraries give their kernels these names.
bool is_of_amd(const TimeAccount& account) {
  const auto* kernel = largest_named(account.plain_matmuls);
  return kernel != nullptr && contains_any(kernel->first, "Cijk_|_gtc|miopen");
}

// A GPU that the trace does not describe is taken to be a recent one.
bool has_tensor_cores(const TimeAccount& account) {
  constexpr unsigned kVolta = 7;
  constexpr unsigned kRdna1And2 = 10;
  const GpuTimeline& gpu = *account.gpu;
  if (is_of_amd(account)) {
    return gpu.compute_major != kRdna1And2 && !contains_any(gpu.model, "MI25 |MI50|MI60|Vega|Radeon VII");
  }
  return gpu.compute_major == 0 || (gpu.compute_major >= kVolta && !contains(gpu.model, "GTX"));
}

std::vector<std::string> advise_on_precision(const TimeAccount& account) {
  constexpr unsigned kAmpere = 8;
  const std::string bfloat16 = "Run the model under torch.autocast with bfloat16.";
  if (is_of_amd(account)) {
    return {bfloat16,
            "To stay with float32 tensors on an MI300 or later, allow TF32: "
            "torch.set_float32_matmul_precision('high'), and HIPBLASLT_ALLOW_TF32=1 in the environment."};
  }
  if (account.gpu->compute_major == 0 || account.gpu->compute_major >= kAmpere) {
    return {bfloat16, "To stay with float32 tensors, allow TF32: torch.set_float32_matmul_precision('high')."};
  }
  return {"Run the model under torch.autocast with float16, and use a GradScaler to train."};
}

Found find_unused_tensor_cores(const JobTime& job) {
  constexpr double kLarge = 0.3;
  constexpr size_t kLongestName = 100;
  const double share = job.share(KernelClass::plain_matmul);
  if (share < kLarge || !std::ranges::all_of(job.accounts, has_tensor_cores)) {
    return std::nullopt;
  }
  const TimeAccount& most = *std::ranges::max_element(
      job.accounts, {}, [](const TimeAccount& account) { return account.of_class(KernelClass::plain_matmul); });
  std::string name;
  if (const auto* kernel = largest_named(most.plain_matmuls)) {
    name = kernel->first.substr(0, kLongestName);
  }
  std::string_view what = "matrix products run without tensor cores";
  if (is_of_amd(most)) {
    // AMD's matrix cores do take float32, at a small part of their speed for 16 bits.
    what = "matrix products run in float32, in which the matrix cores are slow,";
  }
  return make(Id::cause_tensor_unused, share, what, fmt::format("The largest of them is {}.", name),
              advise_on_precision(most));
}

Found find_unfused_kernels(const JobTime& job) {
  constexpr double kMuchSoftmax = 0.08;
  constexpr double kLargeSoftmax = 0.15;
  constexpr double kLargeWithSoftmax = 0.35;
  constexpr double kLarge = 0.6;
  const double softmax = job.share(KernelClass::softmax);
  const double share = softmax + job.share(KernelClass::elementwise);
  const std::string_view what = "the GPU runs kernels that mostly read and write memory";
  const std::string evidence =
      fmt::format("Elementwise kernels take {} of the time, softmax {}, and matrix products {}.",
                  as_percent(job.share(KernelClass::elementwise)), as_percent(softmax),
                  as_percent(job.share(KernelClass::matmul) + job.share(KernelClass::plain_matmul)));
  const std::string fuse = "Fuse the elementwise operations with torch.compile.";
  const bool has_much_softmax = softmax >= kLargeSoftmax || (softmax >= kMuchSoftmax && share >= kLargeWithSoftmax);
  if (has_much_softmax && job.share(KernelClass::fused_attention) < softmax / 2) {
    return make(Id::cause_memory_bound, share, what, evidence,
                {"This looks like attention that is written out step by step. Replace it with "
                 "torch.nn.functional.scaled_dot_product_attention.",
                 fuse});
  }
  if (share >= kLarge) {
    return make(Id::cause_memory_bound, share, what, evidence, {fuse});
  }
  return std::nullopt;
}

Found find_small_kernels(const JobTime& job) {
  constexpr double kLarge = 0.5;
  const double small_grids = job.share(&TimeAccount::in_small_grids);
  const double small_blocks = job.share(&TimeAccount::in_small_blocks);
  const double gaps = job.share(Id::cause_underfilled);
  const double share = small_grids + small_blocks + gaps;
  if (share < kLarge) {
    return std::nullopt;
  }
  if (small_blocks > small_grids + gaps) {
    return make(Id::cause_underfilled, share, "the kernels' blocks are too small to fill the GPU",
                fmt::format("Kernels with fewer than 32 threads in a block take {} of the time. The rest of each "
                            "warp does nothing.",
                            as_percent(small_blocks)),
                {"Launch these kernels with 128 or 256 threads in a block."});
  }
  return make(Id::cause_underfilled, share, "the kernels are too small to fill the GPU",
              fmt::format("Kernels with blocks for less than a quarter of the SMs take {} of the time, and the pauses "
                          "between queued kernels {}.",
                          as_percent(small_grids), as_percent(gaps)),
              {"Use a larger batch.", "Fuse small operations with torch.compile."});
}

Found find_exposed_copies(const JobTime& job) {
  constexpr double kLarge = 0.2;
  const double share = job.share(Id::cause_transfer_bound);
  if (share < kLarge) {
    return std::nullopt;
  }
  return make(Id::cause_transfer_bound, share, "the GPU only copies to or from the host",
              "No kernel runs beside these copies, and the trace does not show them to use pageable memory.",
              {"Copy less: keep weights and other data that is used again on the GPU, and send the rest in a smaller "
               "type.",
               "Start each copy ahead of its use, from pinned memory and on a stream of its own."});
}

Found find_exposed_collectives(const JobTime& job) {
  constexpr double kLarge = 0.2;
  double start_waits = 0;
  for (const AlignedRank& rank : align_ranks(job)) {
    start_waits += rank.start_wait / job.seconds;
  }
  const double share = (job.share(&TimeAccount::comm) - start_waits) / (1 - start_waits);
  if (share < kLarge) {
    return std::nullopt;
  }
  ProfileFinding finding =
      make(Id::cause_comm_bound, share, "the GPU only runs collectives",
           "No computation overlaps them. A collective's time includes its wait for the slowest rank.",
           {"If these are not the traces of all ranks, pass them all together to see whether one rank holds the others "
            "back.",
            "Communicate less often for the same work: use a larger batch on each GPU, or accumulate gradients under "
            "no_sync().",
            "Measure the links with gpusleuth doctor --active."});
  if (start_waits >= 0.01) {
    finding.evidence.emplace_back("This leaves out the wait for the ranks whose profiler started last.");
  }
  finding.blame = Blame::either;
  return finding;
}

// In seconds: the longest gap between a GPU's first few activities, as far as it is unexplained.
double opening_gap(const TimeAccount& account) {
  constexpr size_t kFirstFew = 8;
  // In a shorter trace, all gaps are near the start.
  constexpr size_t kFewest = 10 * kFirstFew;
  const auto unexplained = account.losses.find(Id::cause_starved);
  const std::span activities(account.gpu->activities);
  if (unexplained == account.losses.end() || activities.size() < kFewest) {
    return 0;
  }
  Nanoseconds longest = 0;
  Nanoseconds end = activities.front().end;
  for (const GpuActivity& activity : activities.first(kFirstFew)) {
    longest = std::max(longest, activity.start - end);
    end = std::max(end, activity.end);
  }
  return std::min(static_cast<double>(longest) / 1e9, unexplained->second.seconds);
}

// A profiler may leave out the kernels that were launched before it started, though they run while it records.
ProfileFinding describe_opening_gap(double share) {
  ProfileFinding finding =
      make(Id::cause_starved, share, "the trace starts with a gap, in which the GPU may not have been idle, that lasts",
           "The GPU may have been running work that was launched before the profiler started, and is not recorded.",
           {"Call torch.cuda.synchronize() before the profiler starts, and trace again."});
  finding.severity = Severity::info;
  finding.lost = 0;
  finding.blame = Blame::nobody;
  return finding;
}

Found find_unexplained_idleness(const JobTime& job) {
  constexpr double kLarge = 0.15;
  const double share = job.share(Id::cause_starved);
  if (share < kLarge) {
    return std::nullopt;
  }
  if (const double opening = job.share(opening_gap); share - opening < kLarge * (1 - opening)) {
    return describe_opening_gap(opening);
  }
  ProfileFinding finding =
      make(Id::cause_starved, share, "the GPU is idle, and the trace does not show why,",
           "In these gaps the trace has no operations or frames of the host, or the next kernel was queued already.",
           {"Trace the host too: torch.profiler with ProfilerActivity.CPU and with_stack=True, or nsys with "
            "torch.autograd.profiler.emit_nvtx().",
            "If the trace has the host already, see whether another process uses the same GPU."});
  finding.blame = Blame::either;
  return finding;
}

}  // namespace

std::vector<ProfileFinding> find_gpu_limits(const JobTime& job) {
  std::vector<ProfileFinding> findings;
  for (const auto rule : {find_unused_tensor_cores, find_unfused_kernels, find_small_kernels, find_exposed_copies,
                          find_exposed_collectives, find_unexplained_idleness}) {
    if (Found found = rule(job)) {
      findings.push_back(std::move(*found));
    }
  }
  return findings;
}

}  // namespace gpusleuth::analysis
