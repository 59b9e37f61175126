#include "sources/nvidia/nvml_query.hpp"

#include <algorithm>
#include <bit>

namespace gpusleuth {
namespace {

constexpr std::array kFaults{nvml::kUninitialized, nvml::kInsufficientPower, nvml::kDriverNotLoaded,
                             nvml::kTimeout,       nvml::kIrqIssue,          nvml::kGpuIsLost,
                             nvml::kResetRequired, nvml::kGpuNotFound,       nvml::kUnknownError};

bool is_fault(nvml::Return code) { return std::ranges::find(kFaults, code) != kFaults.end(); }

std::optional<double> decode(const nvml::FieldValue& answer) {
  unsigned type = answer.type;
  // Some drivers give these the wrong type; DCGM overrides it in the same way.
  if (answer.id == nvml::kFieldMemoryTemp) {
    type = nvml::kValueUnsigned;
  } else if (answer.id >= nvml::kFieldSbeVolatile && answer.id <= nvml::kFieldDbeAggregate) {
    type = nvml::kValueWide;
  }
  static_assert(std::endian::native == std::endian::little, "the narrow types are taken from the union's low bytes");
  switch (type) {
    case nvml::kValueDouble:
      return std::bit_cast<double>(answer.value);
    case nvml::kValueUnsigned:
      return static_cast<uint32_t>(answer.value);
    case nvml::kValueSigned:
      return static_cast<int32_t>(answer.value);
    case nvml::kValueShort:
      return static_cast<uint16_t>(answer.value);
    case nvml::kValueSignedWide:
      return static_cast<double>(static_cast<int64_t>(answer.value));
    case nvml::kValueUnsignedLong:
    case nvml::kValueWide:
      if (answer.value == nvml::kNotAvailable) {
        return std::nullopt;
      }
      return static_cast<double>(answer.value);
    default:
      return std::nullopt;
  }
}

}  // namespace

bool NvmlQuery::succeeded(nvml::Return code) {
  if (code == nvml::kNoPermission || code == nvml::kOperatingSystem || code == nvml::kVersionMismatch) {
    last_refusal_ = code;
  }
  if (!lost() && is_fault(code)) {
    last_fault_ = code;
  }
  return code == nvml::kSuccess;
}

std::optional<GpuFault> NvmlQuery::fault() const {
  if (last_fault_ == nvml::kSuccess) {
    const bool refused = last_refusal_ != nvml::kSuccess;
    if (!refused) {
      return std::nullopt;
    }
    return GpuFault{GpuState::unknown, nvml::describe(last_refusal_)};
  }
  GpuState state = GpuState::failing;
  if (lost()) {
    state = GpuState::lost;
  } else if (last_fault_ == nvml::kResetRequired) {
    state = GpuState::reset_required;
  }
  return GpuFault{state, nvml::describe(last_fault_)};
}

void NvmlQuery::read_fields(std::span<const NvmlField> fields, Readings& readings) {
  std::vector<nvml::FieldValue> answers;
  answers.reserve(fields.size());
  for (const NvmlField& field : fields) {
    answers.push_back({.id = field.id, .scope = field.scope});
  }
  if (answers.empty() || !succeeded(api.field_values(device, static_cast<int>(answers.size()), answers.data()))) {
    return;
  }
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!succeeded(answers[i].status)) {
      continue;
    }
    if (const auto value = decode(answers[i])) {
      readings.set(fields[i].field, readings.get(fields[i].field).value_or(0) + *value);
    }
  }
  // A sum that lacks a link would fall, and then rise as if by new errors.
  for (size_t i = 0; i < fields.size(); ++i) {
    if (is_fault(answers[i].status)) {
      readings.set(fields[i].field, std::nullopt);
    }
  }
}

std::optional<double> NvmlQuery::field_value(unsigned id) {
  nvml::FieldValue answer{.id = id};
  if (succeeded(api.field_values(device, 1, &answer)) && succeeded(answer.status)) {
    return decode(answer);
  }
  return std::nullopt;
}

void NvmlQuery::read_memory(nvml::Device handle, Readings& readings) {
  const auto bytes = [](nvml::Wide count) { return static_cast<double>(count); };
  nvml::MemoryV2 memory;
  nvml::Memory old{};
  if (succeeded(api.memory_v2(handle, &memory))) {
    set_memory(readings, bytes(memory.total), bytes(memory.used), bytes(memory.free), bytes(memory.reserved));
  } else if (succeeded(api.memory(handle, &old))) {
    set_memory(readings, bytes(old.total), bytes(old.used), bytes(old.free), std::nullopt);
  }
}

}  // namespace gpusleuth
