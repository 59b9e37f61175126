#pragma once

#include <string_view>

namespace gpusleuth {

// Whether the name that a user typed means this workload, or one of those that share a GPU. "4711" means "job 4711",
// and a pod needs no namespace.
bool is_workload_named(std::string_view workload, std::string_view name);

}  // namespace gpusleuth
