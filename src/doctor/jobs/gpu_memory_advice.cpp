#include "doctor/jobs/gpu_memory_advice.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth::doctor {
namespace {

// `size` is in GiB.
std::string format_memory_size(double size) {
  if (size < 1) {
    return fmt::format("{:.0f} MiB", size * 1024);
  }
  return fmt::format("{:.1f} GiB", size);
}

// What other processes hold, if that is too much to be the job's own context and NCCL's buffers; else 0.
double held_by_others(const GpuOomMessage& figures) {
  const double own = figures.own.value_or(*figures.allocated + figures.cached.value_or(0));
  const double others = *figures.total - *figures.free - own;
  // Without a figure for the whole process, its own overhead is hidden in `others`, so that must be larger to count.
  double least = std::max(3.0, 0.25 * *figures.total);
  if (figures.own) {
    least = 0.1 * *figures.total;
  }
  if (others >= least) {
    return others;
  }
  return 0;
}

void advise_by_phase(Finding& finding, std::string_view functions) {
  if (contains_any(functions,
                   " _apply | from_pretrained | load_model | default_restore_location | _cuda_deserialize ")) {
    finding.action =
        "The weights themselves do not fit, so a smaller batch cannot help. Load them in bf16 or quantised, load "
        "checkpoints with map_location='cpu', or shard the model over more GPUs.";
  } else if (contains_any(functions,
                          " _init_group | _multi_tensor_adam| _single_tensor_adam| initialize_optimizer_states ")) {
    finding.action =
        "The optimizer's state does not fit, so a smaller batch helps little. Shard it (FSDP or ZeRO), use an 8-bit "
        "optimizer, or train fewer parameters.";
  } else if (contains_any(functions, " capture_model | profile_run | _dummy_sampler_run ")) {
    finding.action =
        "The server ran out of GPU memory while it warmed up. Lower --gpu-memory-utilization or --max-num-seqs.";
  }
}

}  // namespace

void explain_gpu_oom(Finding& finding, const GpuOomMessage& figures, std::string_view functions) {
  advise_by_phase(finding, functions);
  if (!figures.wanted) {
    return;
  }
  const double wanted = *figures.wanted;
  finding.summary += ": it asked for " + format_memory_size(wanted);
  if (!figures.total || !figures.free || !figures.allocated) {
    return;
  }
  const double others = held_by_others(figures);
  const double cached = figures.cached.value_or(0);
  if (wanted > *figures.total) {
    finding.summary += fmt::format(" at once, and the GPU has {}", format_memory_size(*figures.total));
    finding.action =
        "This one tensor is larger than the GPU's whole memory. Check its shape for a mistake such as unintended "
        "broadcasting. If the shape is right, compute it in pieces.";
  } else if (others > 0 && others + *figures.free + cached >= wanted) {
    finding.summary += fmt::format(", and other processes hold {} of the GPU's {}", format_memory_size(others),
                                   format_memory_size(*figures.total));
    finding.action =
        "Find those processes with nvidia-smi, and stop them or use another GPU. If they are this job's other ranks, "
        "call torch.cuda.set_device(local_rank) first and load checkpoints with map_location='cpu'.";
    finding.blame = Blame::either;
    finding.retry_can_help = true;
  } else if (cached >= 0.1 * *figures.total && cached + *figures.free >= wanted) {
    finding.summary += fmt::format(", and {} are reserved but fragmented", format_memory_size(cached));
    const std::string_view platform = figures.is_hip ? "HIP" : "CUDA";
    finding.action = fmt::format(
        "Set PYTORCH_{}_ALLOC_CONF=expandable_segments:True. Before PyTorch 2.1, set it to max_split_size_mb:128 "
        "instead.",
        platform);
  } else {
    finding.summary += fmt::format(", and its own tensors fill {} of the GPU's {}",
                                   format_memory_size(*figures.allocated), format_memory_size(*figures.total));
  }
}

}  // namespace gpusleuth::doctor
