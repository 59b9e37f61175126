#pragma once

#include <string_view>

#include "model/facts/facts.hpp"

// The items that rocm-smi and amd-smi print, which are the same in their text and in their JSON.
namespace gpusleuth::paste {

// Stores an item of rocm-smi, whose keys look like "Temperature (Sensor junction) (C)". Returns false for an item that
// no rule needs.
bool apply_rocm_smi_item(std::string_view key, std::string_view value, const Evidence& from, GpuFacts& gpu);

// The same for amd-smi. `heading` is the nearest one above the key, and both are in upper case.
bool apply_amd_smi_item(std::string_view heading, std::string_view key, std::string_view value, const Evidence& from,
                        GpuFacts& gpu);

// Also uses it as the GPU's temperature if that is not known, since MI300 has no edge sensor.
void set_junction_temperature(GpuFacts& gpu, std::optional<double> celsius, const Evidence& from);

// Returns the model that has a PCI device id such as "0x74a1", or an empty string if the id is not known.
std::string amd_model_name(std::string_view device_id);

}  // namespace gpusleuth::paste
