// What to change for each `code.` finding.

#include <algorithm>
#include <climits>

#include "analysis/profile/job_time.hpp"
#include "analysis/profile/stack_meanings.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

// Whether some of the time was lost in a call whose name holds one of `parts`, which are separated by bars.
bool has_mark(const LostTime& loss, std::string_view parts) {
  return std::ranges::any_of(loss.marks, [&](const auto& mark) { return contains_any(mark.first, parts); });
}

// The same for any name in the job's profiles.
bool has_name(const JobTime& job, std::string_view parts) {
  return std::ranges::any_of(job.accounts, [&](const TimeAccount& account) {
    return std::ranges::any_of(account.profile->names,
                               [&](const ProfileName& name) { return contains_any(name.text, parts); });
  });
}

constexpr auto kCheaperSamples = "decode and resize ahead of time, or on the GPU";

constexpr double kMostlyBusy = 0.6;

// Returns how many workers the rank's CPUs allow. One CPU is left for the training loop.
unsigned most_workers(const LoaderWorkers& workers) {
  if (workers.cpus == 0) {
    return UINT_MAX;
  }
  return workers.cpus - 1;
}

// Workers that only just keep up still make the loop wait, whenever one batch takes longer.
unsigned with_reserve(double workers) { return static_cast<unsigned>(std::ceil(std::min(1.4 * workers, 64.0))); }

// `share` is that of the time which the loop waits.
std::vector<std::string> advise_on_workers(const LoaderWorkers& workers, double share) {
  if (workers.busy_share < kMostlyBusy) {
    return {
        "The DataLoader's workers are often idle, so more of them will not help. The time goes to handing batches "
        "over, and to the first batch of each epoch. Use larger batches that consist of a few large tensors, and "
        "longer epochs."};
  }
  const unsigned needed = std::max(with_reserve(workers.count / (1 - share)), workers.count + 1);
  if (workers.cpu_share < workers.busy_share / 2) {
    return {
        fmt::format("Raise num_workers from {} to {}. The workers mostly wait, as for storage or a server, so they "
                    "need few CPUs.",
                    workers.count, needed)};
  }
  if (workers.count >= most_workers(workers)) {
    return {fmt::format("More workers will not help, since each rank has {} and {}. Make a sample cheaper: {}.",
                        counted(workers.count, "worker"), counted(workers.cpus, "CPU"), kCheaperSamples),
            fmt::format("Or ask for {} CPUs for each rank, and set num_workers to {}.", needed + 1, needed)};
  }
  std::vector advice{
      fmt::format("Raise num_workers from {} to {}.", workers.count, std::min(needed, most_workers(workers)))};
  if (needed > most_workers(workers)) {
    advice.push_back(
        fmt::format("It would take about {} workers to keep up, and each rank has {}. So also make a "
                    "sample cheaper: {}.",
                    needed, counted(workers.cpus, "CPU"), kCheaperSamples));
  }
  return advice;
}

bool starts_workers_anew(const LostTime& loss) {
  constexpr double kLargePart = 0.1;
  return std::ranges::any_of(loss.marks, [&](const auto& mark) {
    return contains_any(mark.first, kWorkerRestarts) && mark.second >= kLargePart * loss.seconds;
  });
}

void advise_on_input(const JobTime& job, const LostTime& loss, ProfileFinding& finding) {
  const auto input_seconds = [](const TimeAccount& account) { return account.seconds_lost_to(Id::code_input); };
  const LoaderWorkers& workers = std::ranges::max_element(job.accounts, {}, input_seconds)->workers;
  const bool has_data_loader = !job.is_sampled() || has_mark(loss, "torch/utils/data/");
  if (!has_data_loader && has_mark(loss, "tensorflow/")) {
    finding.advice.front() = "Give map() num_parallel_calls=tf.data.AUTOTUNE, and end the dataset with prefetch().";
  } else if (!has_data_loader) {
    finding.advice.front() = "Prepare the batches in several background threads or processes, a few steps ahead.";
  } else if (workers.were_sampled) {
    finding.evidence.push_back(fmt::format("The loader has {}, busy for {} of the time.",
                                           counted(workers.count, "worker"), as_percent(workers.busy_share)));
    if (const auto* frame = largest_named(workers.frames); frame != nullptr && workers.busy_share >= kMostlyBusy) {
      finding.evidence.back() += fmt::format(" {} of that is at {}.", as_percent(frame->second / workers.busy_seconds),
                                             format_frame(frame->first));
    }
    finding.advice = advise_on_workers(workers, finding.share);
    if (starts_workers_anew(loss)) {
      finding.advice.emplace_back("Set persistent_workers=True, since each epoch starts the workers anew.");
      std::ranges::rotate(finding.advice, finding.advice.end() - 1);
    }
  } else if (has_name(job, "_MultiProcessingDataLoaderIter|): _try_get_data")) {
    finding.advice = {
        "The DataLoader's workers cannot keep up. Raise num_workers, up to the number of CPUs that each rank has.",
        fmt::format("If the CPUs are all busy already, make a sample cheaper: {}.", kCheaperSamples),
        "If the wait comes only at the start of an epoch, set persistent_workers=True."};
  } else if (job.is_sampled() || has_name(job, "_SingleProcessDataLoaderIter")) {
    const unsigned needed = std::max(with_reserve(finding.share / (1 - finding.share)), 4U);
    finding.advice = {fmt::format(
        "The DataLoader has no workers, so it loads each batch in the training loop. Raise num_workers from 0 to {}.",
        std::clamp(most_workers(workers), 1U, needed))};
  }
}

void advise_on_debugging(const JobTime& job, const LostTime& loss, ProfileFinding& finding) {
  finding.advice.clear();
  if (std::ranges::any_of(job.accounts, &TimeAccount::has_blocking_launches)) {
    finding.evidence.emplace_back("Each launch returns only after its kernel has ended.");
    finding.advice.emplace_back("Unset CUDA_LAUNCH_BLOCKING; on ROCm, HIP_LAUNCH_BLOCKING and AMD_SERIALIZE_KERNEL.");
  }
  if (finding.advice.empty() || has_mark(loss, "format_stack|_is_any_true")) {
    finding.advice.emplace_back(
        "Turn off anomaly detection: torch.autograd.set_detect_anomaly, or detect_anomaly=True.");
  }
}

// A case in which a finding gets more exact advice than its own action.
struct CodeAdvice {
  enum class Use : uint8_t { instead, in_addition };

  Id id;
  bool (*applies)(const JobTime& job, const LostTime& loss);
  Use use;
  std::array<std::string_view, 2> advice;  // the second may be empty
};

bool always(const JobTime& /*job*/, const LostTime& /*loss*/) { return true; }
bool calls_collect(const JobTime& /*job*/, const LostTime& loss) { return has_mark(loss, "collect"); }
bool empties_cache(const JobTime& /*job*/, const LostTime& loss) { return has_mark(loss, "empty_cache"); }
bool allocates_on_host(const JobTime& /*job*/, const LostTime& loss) { return has_mark(loss, "Host"); }
bool covers_whole_run(const JobTime& job, const LostTime& /*loss*/) { return job.is_sampled(); }
bool runs_on_cpu(const JobTime& job, const LostTime& /*loss*/) { return !job.has_gpus(); }

bool copies_to_host(const JobTime& /*job*/, const LostTime& loss) {
  const auto* mark = largest_named(loss.marks);
  return mark != nullptr && contains_any(mark->first, "DtoH|DeviceToHost|.cpu(");
}

bool uses_jax(const JobTime& job, const LostTime& /*loss*/) {
  return has_name(job, "/jax/_src/") && !has_name(job, "/torch/nn/");
}

// Of a finding's rows, the first that applies counts. The findings' own actions are for PyTorch.
// clang-format off
constexpr auto kCodeAdvice = [] {
  using enum CodeAdvice::Use;
  return std::to_array<CodeAdvice>({
      {Id::code_compile,    uses_jax,          instead,     {"Each new shape or static argument compiles again, so pad the batches to a few shapes, and call jax.jit once, outside the loop. JAX_EXPLAIN_CACHE_MISSES=1 shows why it compiles."}},
      {Id::code_compile,    covers_whole_run,  instead,     {"Pad the inputs to a few shapes, or pass dynamic=True to torch.compile, and call torch.compile once, outside the loop. TORCH_LOGS=recompiles shows why it compiles again."}},
      {Id::code_sync,       uses_jax,          instead,     {"Start the next step before you read a result: call float(), print or device_get only every few steps."}},
      {Id::code_launch,     uses_jax,          instead,     {"Put the whole step into one jax.jit, or run several steps in one jax.lax.scan."}},
      {Id::code_copy,       uses_jax,          instead,     {"Call jax.device_put on the next batch while this one is computed, and keep what is used again on the GPU."}},
      {Id::code_copy,       copies_to_host,    instead,     {"The copies go to the host, as when the job saves, logs or evaluates. Do that less often, or keep the values on the GPU.",
                                                             "Otherwise copy into a pinned buffer, with non_blocking=True."}},
      {Id::code_copy,       always,            in_addition, {"Copy fewer bytes: send images as uint8, and convert them on the GPU."}},
      {Id::code_checkpoint, uses_jax,          instead,     {"Save less often, or in the background with Orbax's AsyncCheckpointer."}},
      {Id::code_host,       uses_jax,          instead,     {"Do that work ahead of time, in other processes, or inside jax.jit."}},
      {Id::code_host,       runs_on_cpu,       instead,     {"Do that work ahead of time, in the DataLoader's workers, or with operations on whole tensors."}},
      {Id::code_gc,         calls_collect,     instead,     {"Take gc.collect() out of the step."}},
      {Id::code_gc,         always,            instead,     {"Python starts these collections itself. Call gc.freeze() once the model and the data set are built, and make them rarer with gc.set_threshold(100_000).",
                                                             "If that is not enough, make fewer small objects in each step."}},
      {Id::code_allocator,  empties_cache,     instead,     {"Take torch.cuda.empty_cache() out of the step. PyTorch uses its cached memory again by itself."}},
      {Id::code_allocator,  allocates_on_host, in_addition, {"Allocate pinned buffers once, and use them again."}},
  });
}();
// clang-format on

void advise_from_table(const JobTime& job, const LostTime& loss, ProfileFinding& finding) {
  const auto* row = std::ranges::find_if(
      kCodeAdvice, [&](const CodeAdvice& one) { return one.id == finding.id && one.applies(job, loss); });
  if (row == kCodeAdvice.end()) {
    return;
  }
  if (row->use == CodeAdvice::Use::instead) {
    finding.advice.clear();
  }
  for (const std::string_view text : row->advice) {
    if (!text.empty()) {
      finding.advice.emplace_back(text);
    }
  }
}

}  // namespace

void advise_on_code(const JobTime& job, const LostTime& loss, ProfileFinding& finding) {
  finding.advice = {std::string(info(finding.id).action)};
  // These two compute their advice and add evidence, which a row of the table cannot.
  if (finding.id == Id::code_input) {
    advise_on_input(job, loss, finding);
  } else if (finding.id == Id::code_debug) {
    advise_on_debugging(job, loss, finding);
  } else {
    advise_from_table(job, loss, finding);
  }
}

}  // namespace gpusleuth::analysis
