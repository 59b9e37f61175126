#pragma once

// What GPUs have cost in each calendar month, and whom. It holds sums only, so the bills of nodes and of an agent's
// runs simply add up.

#include <set>

#include "model/billing/month.hpp"
#include "model/reports/node_view.hpp"

namespace gpusleuth {

struct MonthBill {
  using Rows = std::map<std::string, CostRow>;  // by the holder's name, which is empty for those who are not named

  // In a group. Those who come later are in the row of the others.
  static constexpr size_t kMostNames = 10000;

  CostRow held;
  CostRow free;
  std::map<std::string, Rows> groups;  // by a trait of holder.hpp. The rows of each sum to `held`.
  std::vector<Cost::Price> prices;     // all that were used; a model has several if its price has changed
  std::string id;                      // of one node's month, by which copies are told; empty for a sum
  double until = kUnknown;             // the last reading of one node's month
  double unread_node_hours = 0;        // up to then, in which an agent took no readings, so that nothing was billed

  // Books held time to those whom the GPU's traits name.
  void add_held(const Entity& gpu, const CostRow& figures);

  // Adds the other's figures and prices. A group that only one of the two has gets the other's time as not named.
  void add(const MonthBill& other);

  void add_price(const Cost::Price& price);

  [[nodiscard]] CostRow total() const;

  // A group's rows, which sum to the total: the named ones, the dearest first, and then the others, those who are not
  // named, and the free GPUs. The group must exist.
  [[nodiscard]] std::vector<CostRow> rows(const std::string& group) const;
};

struct MonthlyBill {
  std::map<Month, MonthBill> months;
  Origin::Kind origin = Origin::Kind::live;
  std::vector<std::string> missing;  // what should be in the sums and is not, each with its reason
  std::vector<std::string> notes;
  std::set<std::pair<Month, std::string>> counted_ids;  // of what add() has summed

  // Adds another node's bill. A month whose id has been counted is a copy, and is passed over.
  void add(const MonthlyBill& other);

  // Drops all other months.
  void narrow_to(Month month);

  void hide_users();
};

// The figures times a share.
CostRow part_of(CostRow figures, double share);

}  // namespace gpusleuth
