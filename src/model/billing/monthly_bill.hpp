#pragma once

// What GPUs have cost in each calendar month, and who used them. A bill holds only sums, so the bills of several nodes,
// or of an agent's runs, simply add up.

#include <set>

#include "model/billing/month.hpp"
#include "model/reports/node_view.hpp"

namespace gpusleuth {

// The costs of one month.
struct MonthBill {
  using Rows = std::map<std::string, CostRow>;  // by the owner's name, which is empty for an unknown owner

  // The most names in one group. Owners who come later are summed in the row "(others)".
  static constexpr size_t kMostNames = 10000;

  CostRow held;                        // the time in which a job held the GPUs
  CostRow free;                        // the time in which none did
  std::map<std::string, Rows> groups;  // by an owner trait, such as "user"; the rows of each sum to `held`
  std::vector<Cost::Price> prices;     // all that were used; a model has several if its price has changed
  std::string id;                      // identifies one node's month, so that copies are noticed; empty for a sum
  double until = kUnknown;             // Unix time of the last reading of one node's month
  double unread_node_hours = 0;        // before `until`, in which no agent took readings, so nothing was billed

  // Adds held time, and bills it to the owners that the GPU's traits name.
  void add_held(const Entity& gpu, const CostRow& figures);

  // Adds the other's figures and prices. Where only one of the two has a group, the other's time goes to that group's
  // unknown owner.
  void add(const MonthBill& other);

  // Notes a price that was used, unless it is listed already.
  void add_price(const Cost::Price& price);

  [[nodiscard]] CostRow total() const;

  // Returns a group's rows, which sum to the total. The named owners come first, by falling cost, and then "(others)",
  // the unknown owner and the free GPUs. The group must exist.
  [[nodiscard]] std::vector<CostRow> rows(const std::string& group) const;
};

// The costs of one node or many, month by month.
struct MonthlyBill {
  std::map<Month, MonthBill> months;
  Origin::Kind origin = Origin::Kind::live;
  std::vector<std::string> missing;  // what should be in the sums and is not, each with its reason
  std::vector<std::string> notes;
  std::set<std::pair<Month, std::string>> counted_ids;  // the months that add() has summed

  // Adds another node's bill. A month whose id has been counted already is a copy, and is skipped.
  void add(const MonthlyBill& other);

  // Drops all other months.
  void narrow_to(Month month);

  // Drops the grouping by user, for readers who may not see user names.
  void hide_users();
};

// Returns the row with its hours and dollars multiplied by `share`. The monthly forecasts stay as they are.
CostRow part_of(CostRow figures, double share);

}  // namespace gpusleuth
