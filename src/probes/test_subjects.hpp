#pragma once

#include "probes/test_plan.hpp"

// Which GPUs, NICs and programs the tests use.
namespace gpusleuth {

// Of one vendor, by index. Adds a gap for each that cannot be tested.
Result<std::vector<GpuFacts>> choose_gpus(const Facts& node, const TestSettings& settings, std::vector<Gap>& gaps);

// Without a wish, the active ports of the fastest network; the others are the front end.
Result<std::vector<RdmaPort>> choose_ports(const Facts& node, const TestSettings& settings);

// The place in `gpus` of the nearest that shares a PCIe switch with the port.
std::optional<size_t> nearest_gpu(const Facts& node, const std::vector<GpuFacts>& gpus, const RdmaPort& port);

// The number that CUDA, told to go by PCI address, or HIP gives the GPU when it sees all.
unsigned runtime_number(const Facts& node, const GpuFacts& gpu, const TestSettings& settings);

Status check_tools(const Words& tools);

// Its full path; empty if it is not installed.
std::string find_tool(std::string_view name, const Words& tools);

}  // namespace gpusleuth
