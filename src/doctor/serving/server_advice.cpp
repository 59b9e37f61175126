#include "doctor/serving/server_advice.hpp"

#include "base/text.hpp"

namespace gpusleuth::doctor {
namespace {

// The names that one kind of server has for its settings.
struct Flags {
  std::string_view memory_share;
  double highest_memory_share;  // beyond which the server is likely to run out of memory
  std::string_view small_kv_type;
  std::string_view more_gpus;
  std::string_view against_preemption;
  std::string_view most_running;
  std::string_view prompt_tokens_per_step;
};

constexpr Flags kVllmFlags{"--gpu-memory-utilization", 0.95,
                           "--kv-cache-dtype fp8",     "--tensor-parallel-size",
                           "lower --max-num-seqs",     "--max-num-seqs",
                           "--max-num-batched-tokens"};
constexpr Flags kSglangFlags{"--mem-fraction-static",
                             0.9,
                             "--kv-cache-dtype fp8_e4m3",
                             "--tp-size",
                             "raise --schedule-conservativeness, such as to 1.3",
                             "--max-running-requests",
                             "--chunked-prefill-size"};

const Flags& flags_of(ServerKind kind) { return kind == ServerKind::vllm ? kVllmFlags : kSglangFlags; }

// Whether the number of running requests stays at a limit.
bool is_capped(const ServerSettings& settings, const ServerStretch& queue) {
  constexpr double kNearly = 0.95;
  constexpr double kFewestToBeLimit = 4;
  if (is_known(settings.most_running)) {
    return queue.most_running >= kNearly * settings.most_running;
  }
  // Long prompts that are read one after another also keep the number low and steady.
  return queue.readings > 1 && queue.most_running >= kFewestToBeLimit &&
         queue.fewest_running >= std::min(kNearly * queue.most_running, queue.most_running - 1);
}

}  // namespace

std::string advise_on_full_cache(ServerKind kind, const ServerSettings& settings, bool preempts) {
  const Flags& flags = flags_of(kind);
  std::vector<std::string> ways;
  if (!is_known(settings.memory_share)) {
    ways.push_back(fmt::format("raise {} if the GPU has memory free", flags.memory_share));
  } else if (settings.memory_share < flags.highest_memory_share) {
    ways.push_back(fmt::format("raise {} from {:g} towards {:g} if nothing else uses the GPU", flags.memory_share,
                               settings.memory_share, flags.highest_memory_share));
  }
  if (!settings.has_small_kv_type) {
    ways.push_back(fmt::format("halve the size of its entries with {}, and check the quality of the answers",
                               flags.small_kv_type));
  }
  ways.push_back(fmt::format("use more GPUs, with {} or more replicas", flags.more_gpus));
  std::string advice = fmt::format("Make room in the KV cache: {}.", join(ways, "; or "));
  if (preempts) {
    advice += fmt::format(" To make requests wait instead of being interrupted, {}.", flags.against_preemption);
  }
  return advice;
}

std::string advise_on_queue(ServerKind kind, const ServerSettings& settings, const ServerStretch& queue) {
  constexpr double kMuchReserved = 0.5;
  const Flags& flags = flags_of(kind);
  if (lacks_room(*queue.worst)) {
    return fmt::format("Add replicas. Raising {} helps only with a larger KV cache, since {:.0f}% of it is in use.",
                       flags.most_running, 100 * queue.worst->kv_used);
  }
  if (is_capped(settings, queue) && !is_known(settings.most_running)) {
    return fmt::format(
        "No more than {:.0f} requests run at once. Raise {} if it is set to that number. Otherwise add replicas.",
        queue.most_running, flags.most_running);
  }
  if (is_capped(settings, queue)) {
    return fmt::format(
        "No more than {:.0f} requests run at once. Raise {}, which makes each token somewhat slower, or add replicas.",
        queue.most_running, flags.most_running);
  }
  // SGLang sets cache aside for the tokens that it expects.
  if (kind == ServerKind::sglang && queue.worst->kv_used >= kMuchReserved) {
    return "Add replicas. If requests mostly end well before their max_new_tokens, lower --schedule-conservativeness, "
           "such as to 0.3, so that more run at once.";
  }
  std::string advice = fmt::format("Add replicas, or send fewer requests. If prompts are long, raising {} may help.",
                                   flags.prompt_tokens_per_step);
  if (!is_known(settings.most_running) && queue.most_running > 0) {
    advice += fmt::format(" If {} is {:.0f}, raise it.", flags.most_running, queue.most_running);
  }
  return advice;
}

}  // namespace gpusleuth::doctor
