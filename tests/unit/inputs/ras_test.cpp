#include "formats/collectives/ras.hpp"

#include "doctor_support.hpp"

namespace gpusleuth {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A job of 4 ranks, with one communicator of all in group 0, and pairs in group 1.
std::string report_with(std::string_view faults) {
  return fmt::format(R"(NCCL version 2.27.5 compiled with CUDA 12.9
Job summary
  Nodes  Processes         GPUs  Processes     GPUs
(total)   per node  per process    (total)  (total)
      1          4            1          4        4
Communicators... (0.00s)
    0         1         1         4         4         4   RUNNING  MISMATCH
    1         2         1         2         2         4   RUNNING  MISMATCH
{})",
                     faults);
}

std::string rank_line(unsigned rank, std::string_view claim, unsigned process) {
  return fmt::format("  Rank {} {}-- GPU {} managed by process 10{} on node 10.0.0.1\n", rank, claim, process, process);
}

std::string one_behind(unsigned rank, unsigned count, unsigned count_of_others) {
  return fmt::format(
      "#0-0 (aa) MISMATCH\n  Communicator ranks have different AllReduce operation counts\n"
      "  3 ranks have launched up to operation {}\n{}",
      count_of_others, rank_line(rank, fmt::format("has launched up to operation {} ", count), rank));
}

Finding only_ras_finding(const std::string& text) {
  const Report report = judge(text);
  EXPECT_EQ(report.findings.size(), 1U);
  return report.findings.at(0);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string healthy_report() { return replaced(replaced(report_with(""), "MISMATCH", "OK"), "MISMATCH", "OK"); }

TEST(Ras, IsNotHealthyIfItIsCutOff) {
  EXPECT_EQ(judge(healthy_report()).verdict, Verdict::healthy);
  EXPECT_EQ(judge(replaced(report_with(""), "MISMATCH", "OK")).verdict, Verdict::unknown);
  EXPECT_EQ(judge("Communicators... (0.00s)\n").verdict, Verdict::unknown);
}

TEST(Ras, GivesTheSameInTextAndJson) {
  for (const std::string name : {"ras/ras.txt", "ras/ras.json"}) {
    const RasReport report = parse_ras_answer("RAS", Folder(FIXTURES).read(name).value()).value();
    EXPECT_EQ(report.gpus, 2U);
    const RasCommunicator& communicator = report.communicators.at(0);
    EXPECT_EQ(communicator.hash, "e72e651c69a501a1");
    EXPECT_EQ(communicator.counts.size(), 1U);
    EXPECT_THAT(communicator.counts.at("AllReduce").at(20).ranks, ElementsAre(1));
    EXPECT_EQ(communicator.processes.at(1), (RasProcess{"127.0.0.1", 3005, 0}));
  }
  EXPECT_THAT(error_of(parse_ras_answer("RAS", "ERROR: Unknown command\n")), HasSubstr("no report"));
}

TEST(Ras, CountsOnlyIfTheLowestCountStays) {
  const std::string first = report_with(one_behind(2, 9, 10));
  EXPECT_EQ(only_ras_finding(first).severity, Severity::info);
  EXPECT_EQ(only_ras_finding(first + report_with(one_behind(2, 50, 51))).severity, Severity::info);
  EXPECT_THAT(judge(first + healthy_report()).findings, IsEmpty());
  const Finding stuck = only_ras_finding(first + report_with(one_behind(2, 9, 12)));
  EXPECT_EQ(stuck.severity, Severity::warning);
  EXPECT_THAT(stuck.ranks, ElementsAre(2));
  EXPECT_THAT(stuck.summary, HasSubstr("process 102 on 10.0.0.1"));
}

TEST(Ras, NeedsAPauseBetweenAnswersThatHaveTimes) {
  const std::string json = Folder(FIXTURES).read("ras/ras.json").value();
  EXPECT_EQ(only_ras_finding(json + json).severity, Severity::info);
  EXPECT_EQ(only_ras_finding(json + replaced(json, "06:22:37", "06:23:37")).severity, Severity::warning);
}

TEST(Ras, DoesNotBlameARankThatWaitsElsewhere) {
  const Finding finding = only_ras_finding(report_with(
      "#0-0 (aa) MISMATCH\n  Communicator ranks have different AllReduce operation counts\n"
      "  2 ranks have launched up to operation 10\n  2 ranks have launched up to operation 9\n" +
      rank_line(2, "", 2) + rank_line(3, "", 3) +
      "#1-1 (bb) MISMATCH\n  Communicator ranks have different AllGather operation counts\n" +
      rank_line(0, "has launched up to operation 1 ", 2) + rank_line(1, "has not launched any operations ", 3)));
  EXPECT_THAT(finding.ranks, ElementsAre(3));
}

TEST(Ras, NamesNoRankIfMostAreBehind) {
  const Finding finding = only_ras_finding(report_with(one_behind(2, 11, 10)));
  EXPECT_THAT(finding.ranks, IsEmpty());
  EXPECT_THAT(finding.summary, HasSubstr("3 of 4 ranks had not launched AllReduce 11"));
}

TEST(Ras, ShowsAMismatchByCountsThatCross) {
  const std::string report = report_with(
      one_behind(2, 9, 10) +
      "  Communicator ranks have different Broadcast operation counts\n  3 ranks have not launched any operations\n" +
      rank_line(2, "has launched up to operation 1 ", 2));
  const Finding finding = only_ras_finding(report + report);
  EXPECT_EQ(finding.id, FindingId::job_collective_mismatch);
  EXPECT_THAT(finding.ranks, ElementsAre(2));
  EXPECT_THAT(finding.summary, HasSubstr("launched Broadcast where others launched AllReduce"));
}

TEST(Ras, ReportsARanksError) {
  const Finding finding = only_ras_finding(
      report_with("#0-0 (aa) ERROR\n  Asynchronous error on 1 rank\n" + rank_line(1, "reported System error ", 1)));
  EXPECT_EQ(finding.id, FindingId::nccl_error);
}

TEST(Ras, NamesALostRankInEveryLayout) {
  const std::string json = replaced(Folder(FIXTURES).read("ras/ras.json").value(), "\"size\": 2", "\"size\": 3");
  for (const std::string_view comma : {"", ","}) {
    const std::string missing = fmt::format(R"("missing_ranks": [
      {{
        "rank": 2, "host": "10.0.0.1", "pid": 102, "cuda_dev": 2,
        "nvml_dev": 2{}
        "status": {{"unresponsive": true, "considered_dead": false}}
      }})",
                                            comma);
    const Finding finding = only_ras_finding(replaced(json, "\"missing_ranks\": [", missing));
    EXPECT_EQ(finding.severity, Severity::warning);
    EXPECT_THAT(finding.ranks, ElementsAre(2));
  }
  for (const std::string& rank : {rank_line(2, "", 2), std::string("  The missing rank: 2\n")}) {
    const Finding finding =
        only_ras_finding(report_with("INCOMPLETE\n  Missing communicator data from 1 job process\n"
                                     "  Process 102 on node 10.0.0.1 managing GPU 2\n"
                                     "#0-0 (aa) INCOMPLETE\n  Missing communicator data from 1 rank\n" +
                                     rank));
    EXPECT_EQ(finding.summary, "NCCL's RAS gets no answer from rank 2 (process 102 on 10.0.0.1 with GPU 2)");
  }
}

}  // namespace
}  // namespace gpusleuth
