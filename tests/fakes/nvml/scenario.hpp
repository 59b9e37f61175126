#pragma once

#include <nvml.h>
#include <nlohmann/json.hpp>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

// NOLINTNEXTLINE(readability-identifier-naming): nvml.h names it
struct nvmlDevice_st {
  int id = 0;
  int mig_slot = -1;
  std::atomic<bool> seen_lost = false;
};

namespace fake {

using Json = nlohmann::json;

// The scenario as it now stands, with each GPU's model merged in.
std::shared_ptr<const Json> scenario();

void block_while(std::string_view flag);

// Fixes the list of GPUs, as nvmlInit does.
void enumerate();
unsigned gpu_count();
nvmlDevice_t gpu_handle(unsigned index);
nvmlDevice_t mig_handle(nvmlDevice_t parent, unsigned slot);

const Json* find_gpu(const Json& root, int id);

// Null if the key is missing.
const Json& member(const Json& object, std::string_view key);

// A plain number, or a counter's present value.
std::optional<double> number(const Json& object, std::string_view key);

// Spins as it ends, until the thread has used this much CPU time since it began. So the fake's own work is part of
// a cost, and does not come on top.
class CpuCost {
 public:
  explicit CpuCost(double microseconds = 0);
  CpuCost(const CpuCost&) = delete;
  CpuCost& operator=(const CpuCost&) = delete;
  ~CpuCost();

  void add(double microseconds) { end_ += microseconds / 1e6; }

 private:
  double end_;
};

// In microseconds, for a function or a field.
double cost_of(const Json& gpu, std::string_view name);

// Plays the GPU's state and delays, and then lets `answer` see the GPU or, for a MIG handle, the instance.
nvmlReturn_t call(nvmlDevice_t device, std::string_view function,
                  const std::function<nvmlReturn_t(const Json&)>& answer);

// For a call that returns one of the GPU's `values`.
template <class Value>
nvmlReturn_t give(nvmlDevice_t device, std::string_view function, std::string_view key, Value* out) {
  return call(device, function, [&](const Json& gpu) {
    const auto value = number(member(gpu, "values"), key);
    if (value) {
      *out = static_cast<Value>(static_cast<long long>(*value));
    }
    if (!value) {
      return NVML_ERROR_NOT_SUPPORTED;
    }
    return NVML_SUCCESS;
  });
}

nvmlReturn_t copy_text(std::string_view text, char* out, unsigned length);

}  // namespace fake
