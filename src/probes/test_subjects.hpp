#pragma once

#include "probes/test_plan.hpp"

// Which GPUs, NICs and programs the tests use.
namespace gpusleuth {

// The GPUs to test, all of one vendor and in the order of their indexes. Adds a gap for each that cannot be tested.
// Fails if --gpus names one that the node lacks.
Result<std::vector<GpuFacts>> choose_gpus(const Facts& node, const TestSettings& settings, std::vector<Gap>& gaps);

// The ports that --nics names, or by default the active ports of the fastest network. Fails if a named port is not
// active.
Result<std::vector<RdmaPort>> choose_ports(const Facts& node, const TestSettings& settings);

// The position in `gpus` of the nearest GPU that shares a PCIe switch with the port. Absent if none does.
std::optional<size_t> nearest_gpu(const Facts& node, const std::vector<GpuFacts>& gpus, const RdmaPort& port);

// The number that CUDA, told to go by PCI address, or HIP gives the GPU when it sees all.
unsigned runtime_number(const Facts& node, const GpuFacts& gpu, const TestSettings& settings);

// Fails if a value of --tool is neither a folder nor NAME=PROGRAM with a known name and an existing program.
Status check_tools(const Arguments& tools);

// Looks for a tool in the values of --tool, and then in PATH. Returns its full path, or nothing if it is not installed.
std::string find_tool(std::string_view name, const Arguments& tools);

}  // namespace gpusleuth
