#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "model/facts/command_record.hpp"
#include "model/facts/previous_readings.hpp"

namespace gpusleuth {

// The folder in which doctor and the agent keep a node's state between runs. Its JSON files count only until the node
// boots again; one that is missing, damaged or from an earlier boot reads as empty.
class StateFolder {
 public:
  // `chosen` is the folder that the user named. If that is empty, the folder is under XDG_STATE_HOME, or /var/lib for
  // root, or ~/.local/state, and what root has acknowledged counts for every user. `root` gives the host's name and its
  // boot id.
  StateFolder(const std::string& chosen, const Folder& root);

  // The counters as the last run saw them, by which doctor tells whether they have grown.
  [[nodiscard]] PreviousReadings memory() const;
  [[nodiscard]] Status remember(const PreviousReadings& memory) const;

  // The findings that an operator has acknowledged.
  [[nodiscard]] Acknowledgements acknowledgements() const;

  // Adds to those that are stored.
  [[nodiscard]] Status acknowledge(const Acknowledgements& more) const;

  // The output of the tests of the last `doctor --active`.
  [[nodiscard]] std::vector<CommandRecord> test_outputs() const;
  [[nodiscard]] Status keep_test_outputs(const std::vector<CommandRecord>& records) const;

  // The path of the agent's history. A user who has none of their own reads root's.
  [[nodiscard]] std::string history_to_write() const;
  [[nodiscard]] std::string history_to_read() const;

  // The argument for the constructor of BillFiles.
  [[nodiscard]] std::string bill_stem() const;

 private:
  [[nodiscard]] std::string file(const std::string& folder, std::string_view what) const;
  [[nodiscard]] Status save(std::string_view what, const std::string& text) const;

  std::vector<std::string> folders_;  // the first is written to
  std::string host_;
  std::string boot_;
};

}  // namespace gpusleuth
