#pragma once

// How the entities of MIG instances relate to that of their GPU.

#include "base/text.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {

namespace traits {
inline constexpr auto kParentModel = "parent_model";  // of a MIG instance
}  // namespace traits

// An instance has the model "MIG 3g.20gb", or just "MIG" where its profile is not known. dcgmi names it "GPU-I 49".
inline bool is_mig_instance(const Entity& gpu) {
  return gpu.model == "MIG" || gpu.model.starts_with("MIG ") || gpu.name.starts_with("GPU-I ");
}

// The name of the GPU that an instance is part of: "0" for "0.7". Empty where its name does not tell.
inline std::string mig_parent_of(const Entity& instance) {
  const size_t dot = instance.name.rfind('.');
  if (dot == std::string::npos) {
    return "";
  }
  return instance.name.substr(0, dot);
}

// An instance's share of its GPU's compute slices. One of an unknown profile counts as the smallest.
inline double mig_share(std::string_view profile, std::string_view parent_model) {
  const double slices = leading_number(profile).value_or(1);
  const double all_slices = contains(parent_model, "A30") ? 4 : 7;
  return std::clamp(slices / all_slices, 0.0, 1.0);
}

}  // namespace gpusleuth
