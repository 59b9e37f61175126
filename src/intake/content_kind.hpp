#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gpusleuth {

// What an input holds, which decides who reads it.
enum class ContentKind : uint8_t {
  packed,         // gzip or tar
  recording,      // or a history
  torch_trace,    // of the PyTorch profiler
  nsight_export,  // of Nsight Systems, as SQLite
  nsight_report,  // of Nsight Systems, in its own format
  facts,          // of a bundle
  flight_dump,    // of PyTorch's flight recorder
  pickle,         // of anything else
  readings,       // a log or a table of readings over time
  mixed,          // such a log, with other output around it
  output,         // what commands and kernels print, or nothing that we know
};

// How much of an input's start recognise() needs.
inline constexpr size_t kBytesToRecognise = size_t{256} * 1024;

// Decides by the input's first bytes alone, never by its name. Anything unknown is `output`.
ContentKind recognise(std::string_view start);

// Unpacks the start of gzipped data, up to kBytesToRecognise. The data may be cut off. Returns "" if it is not gzip.
std::string inflate_start(std::string_view start);

}  // namespace gpusleuth
