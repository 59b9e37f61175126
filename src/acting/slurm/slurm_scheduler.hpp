#pragma once

#include "acting/scheduler.hpp"
#include "formats/cluster/slurm_answers.hpp"

namespace gpusleuth::acting {

// Drains and resumes. A node's record is a word at the end of its Comment. A drain is ours while that record says so
// and the Reason is ours: Slurm replaces the Reason when an administrator drains the node again.
class SlurmScheduler final : public Scheduler {
 public:
  // Each node's agent is at `agents`, with the node's address as the host. The GPU nodes are those with the generic
  // resource gpu, or all if none has it. `known_gpu_node` is one in any case.
  explicit SlurmScheduler(Url agents, std::string known_gpu_node = "")
      : agents_(std::move(agents)), known_gpu_node_(std::move(known_gpu_node)) {}

  [[nodiscard]] Terms terms() const override { return {"drained", "resumed"}; }
  Result<std::vector<ScheduledNode>> list_nodes() override;
  Status apply(const ScheduledNode& node, const Decision& decision) override;

 private:
  [[nodiscard]] Result<Url> agent_of(const SlurmNode& node) const;

  Url agents_;
  std::string known_gpu_node_;
};

}  // namespace gpusleuth::acting
