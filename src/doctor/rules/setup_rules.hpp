#pragma once

#include "doctor/host_check.hpp"

namespace gpusleuth::doctor {

// Reports the faults of setup_faults.inc. Call it after judge_gpu_presence() and judge_events(). If a set-up fault
// explains one of their findings, that finding is replaced and becomes evidence, so that nobody is told to reboot or to
// replace a healthy GPU. This invalidates all references to `node.findings`.
void judge_setup(HostCheck& node);

}  // namespace gpusleuth::doctor
