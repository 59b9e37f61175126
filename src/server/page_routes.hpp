#pragma once

#include "base/error.hpp"
#include "base/system/fd.hpp"
#include "model/billing/monthly_bill.hpp"
#include "model/readings/chart_data.hpp"
#include "model/reports/node_view.hpp"
#include "server/http_message.hpp"

namespace gpusleuth {

// Who may see the page: nobody, only localhost, localhost and signed-in clients, or everyone.
enum class PageAccess : uint8_t { off, loopback, trusted, all };

// Where the page's data comes from. Each function is called on a worker thread that may outlive the server, so it must
// own what it uses. An agent sets the first four, and `fleet --serve` sets `fleet` instead.
struct PageSource {
  std::function<NodeView()> view;
  std::function<ChartData(double from, double to, size_t most_steps)> timeline;
  std::function<Result<std::string>(const Fd& upload)> judge;  // diagnoses an upload, and returns JSON
  std::function<std::string()> findings;      // JSON for anyone who may scrape, so it names no process or user
  std::function<std::string()> fleet;         // JSON
  std::function<MonthlyBill()> bill;          // set by both
  bool bill_names_users = false;              // even to those who may only scrape
  std::function<std::string()> packed_fleet;  // the same data as `fleet`, in the smaller form that the page reads
};

// Answers the requests for the page and its API. They name processes and users, so not everyone who may scrape may see
// them. Safe from any thread.
class PageRoutes {
 public:
  PageRoutes(PageAccess access, PageSource source) : access_(access), source_(std::move(source)) {}

  // How many bytes this request's body may have.
  [[nodiscard]] size_t largest_body(const HttpRequest& request) const;
  [[nodiscard]] HttpResponse answer(const HttpRequest& request) const;

 private:
  [[nodiscard]] bool admits(const HttpRequest& request) const;
  [[nodiscard]] HttpResponse answer_bill(const HttpRequest& request) const;
  [[nodiscard]] HttpResponse answer_api(const HttpRequest& request) const;

  PageAccess access_;
  PageSource source_;
};

}  // namespace gpusleuth
