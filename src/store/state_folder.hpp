#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "model/facts/command_record.hpp"
#include "model/facts/node_memory.hpp"

namespace gpusleuth {

// What doctor keeps of a node between runs: JSON files, which count only until the node boots again.
class StateFolder {
 public:
  // Without `chosen`, it is under XDG_STATE_HOME, or /var/lib for root, or ~/.local/state. What root has
  // acknowledged then counts for every user.
  StateFolder(const std::string& chosen, const Folder& root);

  // Empty if there is none, or if it is damaged.
  [[nodiscard]] NodeMemory memory() const;
  [[nodiscard]] Status remember(const NodeMemory& memory) const;

  [[nodiscard]] Acknowledgements acknowledgements() const;
  [[nodiscard]] Status acknowledge(const Acknowledgements& more) const;

  // Of the last doctor --active.
  [[nodiscard]] std::vector<CommandRecord> test_outputs() const;
  [[nodiscard]] Status keep_test_outputs(const std::vector<CommandRecord>& records) const;

  // The agent's history. A user who has none reads root's.
  [[nodiscard]] std::string history_to_write() const;
  [[nodiscard]] std::string history_to_read() const;

  // As BillFiles takes it.
  [[nodiscard]] std::string bill_stem() const;

 private:
  [[nodiscard]] std::string file(const std::string& folder, std::string_view what) const;
  [[nodiscard]] Status save(std::string_view what, const std::string& text) const;

  std::vector<std::string> folders_;  // the first is written to
  std::string host_;
  std::string boot_;
};

}  // namespace gpusleuth
