#pragma once

#include "base/system/fd.hpp"
#include "model/billing/monthly_bill.hpp"

namespace gpusleuth {

// A node's bill on disk, as one file for each month. docs/cost.md has the format. Every method may block on the disk.
// One thread writes, with lock(), load() and save(), and any thread may call read_all().
class BillFiles {
 public:
  // `stem` is a path such as /var/lib/gpusleuth/bill-n1, to which "-2027-01.json" is added.
  explicit BillFiles(std::string stem) : stem_(std::move(stem)) {}

  // Makes this process the only writer, until it ends. Fails with the code EWOULDBLOCK while another is.
  Status lock();

  // Returns what is stored of the month, or an empty bill with a new id if it has no file. A damaged file is renamed,
  // and the save before it takes its place. A file of a newer version is an error, and stays as it is.
  [[nodiscard]] Result<MonthBill> load(Month month) const;

  // Replaces the month's file in one step, and returns once it is on the disk. It writes into room that earlier saves
  // have taken, so it goes on working on a full disk.
  [[nodiscard]] Status save(Month month, const MonthBill& bill) const;

  // Returns all stored months but those in `except`. What cannot be read is listed in the result's `missing`.
  [[nodiscard]] MonthlyBill read_all(const std::set<Month>& except) const;

 private:
  [[nodiscard]] std::string path_of(Month month) const;
  [[nodiscard]] std::string spare() const { return stem_ + ".spare"; }

  const std::string stem_;
  Fd lock_;
};

}  // namespace gpusleuth
