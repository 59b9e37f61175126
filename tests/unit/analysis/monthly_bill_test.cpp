#include <cerrno>

#include "agent/billing/bill_keeper.hpp"
#include "analysis/cost/month_parts.hpp"
#include "formats/cluster/squeue_accounts.hpp"
#include "model/billing/bill_json.hpp"
#include "store/bill_files.hpp"
#include "table_support.hpp"

namespace gpusleuth {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr Month kJanuary = 12 * 2026;
constexpr int kFebruaryStart = 1769904000;

// One GPU, read each second. Its job works in January and idles in February.
ReadLog log_of(int from, int to, std::string_view account = "vision") {
  std::string table = "timestamp,gpu,workload,account,DCGM_FI_DEV_GPU_UTIL,DCGM_FI_DEV_FB_USED\n";
  for (int second = from; second <= to; ++second) {
    table += fmt::format("{},0,job 1,{},{},9000\n", kFebruaryStart + second, account, second > 0 ? 0 : 95);
  }
  return ReadLog(table);
}

// An agent's whole life.
MonthlyBill keep(const std::string& stem, const ReadLog& log) {
  BillKeeper keeper(ReadLog::prices(), stem);
  while (!keeper.is_saved()) {
    keeper.observe(log.points.front());
  }
  for (const Point& point : log.points) {
    keeper.observe(point);
  }
  keeper.close();
  return keeper.all();
}

std::map<std::string, double> spent_by_account(const MonthBill& bill) {
  std::map<std::string, double> spent;
  for (const CostRow& row : bill.rows("account")) {
    spent[row.name] = std::round(row.spent * 100) / 100;
  }
  return spent;
}

TEST(Months, EndAtMidnightInUtc) {
  EXPECT_EQ(month_name(month_of_reading(kFebruaryStart)), "2026-01");
  EXPECT_EQ(month_name(month_of_reading(kFebruaryStart + 0.001)), "2026-02");
  EXPECT_EQ(end_of(*parse_month("2028-02")) - start_of(*parse_month("2028-02")), 29 * 86400);
  EXPECT_EQ(month_name(month_of_reading(3600)), "undated");
  EXPECT_EQ(month_name(month_of_reading(1e300)), "9999-12");
  for (const char* name : {"", "2026", "2026-13", "2026-00", "2026-01-01", "26-01"}) {
    EXPECT_FALSE(parse_month(name)) << name;
  }
}

TEST(Months, EachGetsItsOwnWasteOfAJob) {
  const std::map<Month, MonthBill> months = log_of(-600, 1200).cost().months->months;
  EXPECT_NEAR(months.at(kJanuary).held.spent, 600, 1e-6);
  EXPECT_NEAR(months.at(kJanuary).held.wasted, 0, 1e-6);
  EXPECT_NEAR(months.at(kJanuary + 1).held.spent, 1200, 1e-6);
  EXPECT_NEAR(months.at(kJanuary + 1).held.wasted, 1200, 1e-6);
}

TEST(Months, AChangeOfMindCorrectsTheEarlierOne) {
  const auto parts = analysis::split_by_month({{1, 100, 100, 80}, {2, 150, 150, 10}});
  EXPECT_THAT(parts, ElementsAre(testing::FieldsAre(1, 100, 100, 10), testing::FieldsAre(2, 50, 50, 0)));
}

TEST(MonthBill, BoundsItsNamesAndKeepsItsSum) {
  MonthBill bill;
  for (size_t number = 0; number < MonthBill::kMostNames + 5; ++number) {
    bill.add_held({.traits = {{"account", std::to_string(number)}}}, {.gpu_hours = 1});
  }
  const std::vector<CostRow> rows = bill.rows("account");
  EXPECT_EQ(rows.size(), MonthBill::kMostNames + 1);
  EXPECT_EQ(rows.back().kind, CostRow::Kind::others);
  EXPECT_EQ(rows.back().gpu_hours, 5);
}

TEST(BillKeeper, BridgesAShortRestartAndCountsALongOneAsUnread) {
  const TempTree tree;
  const std::string stem = tree.root().path("bill-n1");
  keep(stem, log_of(-100, -50));
  keep(stem, log_of(-42, 20, "speech"));
  const MonthlyBill bill = keep(stem, log_of(3620, 3630));
  EXPECT_THAT(spent_by_account(bill.months.at(kJanuary)), ElementsAre(Pair("speech", 50), Pair("vision", 50)));
  EXPECT_THAT(spent_by_account(bill.months.at(kJanuary + 1)), ElementsAre(Pair("speech", 20), Pair("vision", 11)));
  EXPECT_NEAR(bill.months.at(kJanuary + 1).unread_node_hours, 1, 1e-3);
  EXPECT_THAT(bill.missing, testing::IsEmpty());
}

TEST(BillKeeper, AgreesWithTheAnalysisOfTheSameReadings) {
  const TempTree tree;
  const ReadLog log = log_of(-300, 400);
  const MonthlyBill kept = keep(tree.root().path("bill-n1"), log);
  const Cost cost = log.cost();
  for (const auto& [month, bill] : cost.months->months) {
    EXPECT_NEAR(kept.months.at(month).held.spent, bill.held.spent, 1e-6);
    EXPECT_NEAR(kept.months.at(month).held.wasted, bill.held.wasted, 1e-6);
  }
}

TEST(BillFiles, ReadVersion1AndLeaveANewerOneAlone) {
  const TempTree tree;
  const std::string text = Folder(FIXTURES).text("bill-1.json");
  const BillFiles files(tree.root().path("bill-n1"));
  tree.write("bill-n1-2026-01.json", text);
  EXPECT_THAT(spent_by_account(files.load(kJanuary).value()),
              ElementsAre(Pair("(free)", 15), Pair("(no account)", 25), Pair("vision", 50)));
  EXPECT_EQ(write_bill(read_bill(text).value()), text);

  const std::string newer = R"({"format":"gpusleuth-bill","version":2})";
  tree.write("bill-n1-2026-01.json", newer);
  EXPECT_THAT(keep(tree.root().path("bill-n1"), log_of(-20, -10)).missing, ElementsAre(HasSubstr("version 2")));
  EXPECT_EQ(tree.root().text("bill-n1-2026-01.json"), newer);
}

TEST(BillFiles, GoOnFromTheSaveBeforeADamagedOneOrSayWhatIsLost) {
  const TempTree tree;
  const BillFiles files(tree.root().path("bill-n1"));
  for (const double hours : {1, 2, 3}) {
    ASSERT_TRUE(files.save(kJanuary, {.held = {.gpu_hours = hours}}));
  }
  tree.write("bill-n1-2026-01.json", std::string(100, '\0'));
  EXPECT_EQ(files.load(kJanuary).value().held.gpu_hours, 2);
  EXPECT_THAT(files.read_all({}).missing, testing::IsEmpty());

  tree.write("bill-n1-2026-01.json", "");
  EXPECT_EQ(files.load(kJanuary).value().held.gpu_hours, 0);
  EXPECT_THAT(files.read_all({}).missing, ElementsAre(HasSubstr("bill-n1-2026-01.json.damaged-1")));
}

TEST(Squeue, NamesTheAccountOfTheJobThatWasAskedFor) {
  const std::string output = Folder(FIXTURES).text("system/squeue-accounts.txt");
  EXPECT_EQ(parse_squeue_account(output, "17"), "vision");
  EXPECT_EQ(parse_squeue_account(output, "17_2"), "speech");
  EXPECT_EQ(parse_squeue_account("account|17|(null)\n", "17"), "");
  EXPECT_EQ(parse_squeue_account("slurm_load_jobs error: Invalid job id specified\n", "17"), std::nullopt);
  EXPECT_FALSE(is_slurm_job_id("1,2"));
}

}  // namespace
}  // namespace gpusleuth
