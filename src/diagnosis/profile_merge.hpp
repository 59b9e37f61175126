#pragma once

#include <map>
#include <set>

#include "model/reports/analysis.hpp"

namespace gpusleuth::diagnosis {

// Finds and removes the causes of a report without a search through all of them, which may be those of many jobs. The
// list must outlive it. Causes may be appended to the list meanwhile, but not erased.
class CauseEditor {
 public:
  explicit CauseEditor(std::vector<Cause>& causes) : causes_(causes) {}

  // Returns the finding's cause, or null if it has none. The pointer is valid until the list grows.
  Cause* find(const Finding& finding);

  // From now on find() does not return the cause with this key. It stays in the list until erase_removed().
  void remove(const std::string& key) { removed_.insert(key); }
  void erase_removed();

 private:
  std::vector<Cause>& causes_;
  std::map<std::string, size_t> indexes_;  // by key, for the first `indexed_` causes
  size_t indexed_ = 0;
  std::set<std::string> removed_;
};

// Joins the findings of a job's profiles with those that its readings have given. The readings say which resource is
// the limit and the profiles where the program meets it, so a `code.` finding leads and supplies the advice. A cause
// that both have found is reported once. `of_readings` are one host's, so call it for each of the job's hosts.
// `profile` sums up the job's profiles, and may be null.
void merge_with_readings(std::vector<Finding>& of_profiles, std::vector<Finding>& of_readings,
                         const ProfileSummary* profile, CauseEditor& causes);

}  // namespace gpusleuth::diagnosis
