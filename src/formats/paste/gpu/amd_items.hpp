#pragma once

#include <string_view>

#include "model/facts/facts.hpp"

// The items of AMD's two tools, which their text and their JSON share.
namespace gpusleuth::paste {

// As in "Temperature (Sensor junction) (C)". Returns whether the item is one that a rule needs.
bool apply_rocm_smi_item(std::string_view key, std::string_view value, const Evidence& from, GpuFacts& gpu);

// `heading` is the nearest above the key. Both are in upper case.
bool apply_amd_smi_item(std::string_view heading, std::string_view key, std::string_view value, const Evidence& from,
                        GpuFacts& gpu);

// Junction stands in for edge, which MI300 lacks.
void set_junction_temperature(GpuFacts& gpu, std::optional<double> celsius, const Evidence& from);

// The name for a PCI device id such as "0x74a1"; empty if it is not known.
std::string amd_model_name(std::string_view device_id);

}  // namespace gpusleuth::paste
