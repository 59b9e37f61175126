#pragma once

#include "base/error.hpp"
#include "base/system/fd.hpp"
#include "model/billing/monthly_bill.hpp"
#include "model/readings/timeline.hpp"
#include "model/reports/node_view.hpp"
#include "server/http_message.hpp"

namespace gpusleuth {

enum class PageAccess : uint8_t { off, loopback, trusted, all };

// Each is called on a thread of its own, which may outlive the server.
struct PageSource {
  std::function<NodeView()> view;
  std::function<Timeline(double from, double to, size_t most_steps)> timeline;
  std::function<Result<std::string>(const Fd& upload)> judge;  // gives JSON, like the next two
  std::function<std::string()> findings;                       // for whoever may scrape, so it names no process or user
  std::function<std::string()> fleet;                          // in place of all those
  std::function<MonthlyBill()> bill;                           // for both
  bool bill_names_users = false;                               // even to those who may only scrape
};

// The page and its API. They name processes and users, so not everyone who may scrape may see them.
class PageRoutes {
 public:
  PageRoutes(PageAccess access, PageSource source) : access_(access), source_(std::move(source)) {}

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
