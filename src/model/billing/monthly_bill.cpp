#include "model/billing/monthly_bill.hpp"

#include "model/billing/owner.hpp"

namespace gpusleuth {
namespace {

// Creates the group if it is new. The time that was added before then goes to its unknown owner.
void open_group(MonthBill& bill, const std::string& key) {
  if (const auto [group, is_new] = bill.groups.try_emplace(key); is_new && bill.held.gpu_hours > 0) {
    group->second[""] = bill.held;
  }
}

void add_to_row(MonthBill::Rows& rows, const std::string& name, const CostRow& figures) {
  const bool has_room = rows.size() < MonthBill::kMostNames || name.empty() || rows.contains(name);
  if (has_room) {
    rows[name].add(figures);
  } else {
    rows[kOthersRow].add(figures);
  }
}

}  // namespace

CostRow part_of(CostRow figures, double share) {
  for (const auto figure : {&CostRow::gpu_hours, &CostRow::wasted_gpu_hours, &CostRow::free_gpu_hours, &CostRow::spent,
                            &CostRow::wasted, &CostRow::free}) {
    figures.*figure *= share;
  }
  return figures;
}

void MonthBill::add_held(const Entity& gpu, const CostRow& figures) {
  for (const auto& [key, value] : gpu.traits) {
    if (is_owner_trait(key) && !value.empty()) {
      open_group(*this, key);
    }
  }
  for (auto& [key, names] : groups) {
    const std::vector<std::string_view> owners = owners_of(gpu, key);
    for (const std::string_view name : owners) {
      add_to_row(names, std::string(name), part_of(figures, 1 / static_cast<double>(owners.size())));
    }
  }
  held.add(figures);
}

void MonthBill::add(const MonthBill& other) {
  for (const auto& [key, names] : other.groups) {
    open_group(*this, key);
  }
  for (auto& [key, names] : groups) {
    if (const auto theirs = other.groups.find(key); theirs != other.groups.end()) {
      for (const auto& [name, figures] : theirs->second) {
        add_to_row(names, name, figures);
      }
    } else if (other.held.gpu_hours > 0) {
      add_to_row(names, "", other.held);
    }
  }
  held.add(other.held);
  free.add(other.free);
  unread_node_hours += other.unread_node_hours;
  for (const Cost::Price& price : other.prices) {
    add_price(price);
  }
}

void MonthBill::add_price(const Cost::Price& price) {
  constexpr size_t kMostPrices = 256;
  const auto key_of = [](const Cost::Price& one) {
    return std::tuple(std::string_view(one.model), std::fmax(one.per_hour, -1), one.given);
  };
  const auto place = std::ranges::lower_bound(prices, key_of(price), {}, key_of);
  if (prices.size() < kMostPrices && (place == prices.end() || key_of(*place) != key_of(price))) {
    prices.insert(place, price);
  }
}

CostRow MonthBill::total() const {
  CostRow sum;
  sum.add(held);
  sum.add(free);
  return sum;
}

std::vector<CostRow> MonthBill::rows(const std::string& group) const {
  std::vector<CostRow> list;
  const auto add_row = [&](CostRow::Kind kind, std::string name, const CostRow& figures) {
    if (figures.gpu_hours > 0) {
      list.emplace_back(CostRow{.name = std::move(name), .kind = kind}).add(figures);
    }
  };
  for (const auto& [name, figures] : groups.at(group)) {
    if (name.empty()) {
      add_row(CostRow::Kind::unnamed, fmt::format("(no {})", owner_kind_name(group)), figures);
    } else if (name == kOthersRow) {
      add_row(CostRow::Kind::others, name, figures);
    } else {
      add_row(CostRow::Kind::named, name, figures);
    }
  }
  add_row(CostRow::Kind::free, kFreeRow, free);
  std::ranges::stable_sort(
      list, {}, [](const CostRow& row) { return std::tuple(row.kind, -std::fmax(row.spent, 0), -row.gpu_hours); });
  return list;
}

void MonthlyBill::add(const MonthlyBill& other) {
  for (const auto& [month, bill] : other.months) {
    if (bill.id.empty() || counted_ids.emplace(month, bill.id).second) {
      months[month].add(bill);
    }
  }
  origin = std::max(origin, other.origin);
}

void MonthlyBill::narrow_to(Month month) {
  std::erase_if(months, [&](const auto& entry) { return entry.first != month; });
}

void MonthlyBill::hide_users() {
  for (auto& [month, bill] : months) {
    bill.groups.erase(traits::kUser);
  }
}

}  // namespace gpusleuth
