
#include "doctor_support.hpp"
#include "formats/paste/host_grouping.hpp"
#include "formats/paste/reader.hpp"
#include "model/facts/facts_json.hpp"
#include "outputs/reports/report.hpp"
#include "property.hpp"

namespace gpusleuth {
namespace {

TEST(Rules, EachCaseGivesItsFindingsAndNoOthers) {
  for (const PasteCase& one : paste_cases()) {
    const Report report = judge(one.text);
    EXPECT_EQ(marks_of(report), one.findings) << one.title;
    EXPECT_EQ(report.suspect ? name_of(*report.suspect) : "", one.suspect) << one.title;
    for (const Finding& finding : report.findings) {
      EXPECT_FALSE(finding.evidence.empty() || finding.evidence[0].line == 0 || finding.action.empty()) << one.title;
    }
  }
}

TEST(Rules, EveryFindingHasACase) {
  std::set<FindingId> seen;
  for (const PasteCase& one : paste_cases()) {
    for (const Finding& finding : judge(one.text).findings) {
      seen.insert(finding.id);
    }
  }
  for (const FindingInfo& finding : kFindings) {
    const bool needs_a_series = finding.id == FindingId::job_slowdown || finding.name.starts_with("cause.") ||
                                finding.id == FindingId::gpu_frozen || finding.id == FindingId::gpu_limit;
    const bool needs_a_control_run = finding.id == FindingId::nccl_fast_path_unused;
    const bool needs_a_fleet = finding.name.starts_with("fleet.") || finding.id == FindingId::gpu_low_clock;
    const bool needs_a_trace = finding.name.starts_with("code.") && finding.id != FindingId::code_input;
    EXPECT_TRUE(seen.contains(finding.id) || needs_a_series || needs_a_trace || needs_a_control_run || needs_a_fleet)
        << finding.name;
  }
}

// A look-alike that was simply not read would stay quiet too.
TEST(Rules, EveryLookAlikeIsRecognised) {
  for (const PasteCase& one : paste_cases()) {
    const bool recognised = !paste::read_text("", one.text, kNow).value().input.formats.empty();
    EXPECT_EQ(recognised, one.title != "a number that answers another question") << one.title;
  }
}

TEST(Verdict, AllFinePassesEveryLayerAndPointsToRun) {
  const Report report = judge(paste_of("all fine"));
  EXPECT_EQ(report.verdict, Verdict::healthy);
  EXPECT_FALSE(report.next);
  EXPECT_THAT(report_as_text(report, {}), HasSubstr("gpusleuth run"));
}

TEST(Verdict, TheNextCommandIsForTheLowestUncheckedLayer) {
  const Report report = judge(paste_of("active links") + paste_of("all alike from the host"));
  EXPECT_THAT(report_as_text(report, {}),
              testing::EndsWith("  all_reduce_perf -b 8 -e 1G -f 2 -g 2 | gpusleuth doctor -\n"));
  EXPECT_THAT(judge(paste_of("an xGMI link down")).next.value_or(NextStep()).command, HasSubstr("lspci"));
}

TEST(Verdict, WhatIsNotUnderstoodOrProvesNothingIsNeverHealthy) {
  for (const std::string text : {"", "Dear support,\nour GPUs are slow.\n", "[ 1.000000] usb 1-1: new device\n",
                                 "$ nvidia-smi\nbash: nvidia-smi: command not found\n"}) {
    EXPECT_EQ(judge(text).verdict, Verdict::unknown) << text;
  }
  EXPECT_EQ(judge(paste_of("a missing module proves nothing")).verdict, Verdict::unknown);
  EXPECT_EQ(judge(paste_of("no permission")).verdict, Verdict::unknown);
}

TEST(Verdict, AThousandRepeatsAreOneFinding) {
  std::string log;
  for (int second = 0; second < 1000; ++second) {
    log += fmt::format("[{}.000000] NVRM: Xid (PCI:0000:17:00): 119, Timeout\n", 100 + second);
  }
  const Report report = judge(log);
  ASSERT_EQ(report.findings.size(), 1U);
  EXPECT_EQ(report.findings[0].count, 1000);
  EXPECT_EQ(report.findings[0].evidence.back().line, 1000U);
}

TEST(Verdict, ALineThatEchoesAnotherAddsNothing) {
  const Report errors = judge(paste_of("a fatal PCIe error that is only announced") + paste_of("a fatal PCIe error"));
  ASSERT_EQ(errors.findings.size(), 1U);
  EXPECT_EQ(errors.findings[0].count, 1);
  EXPECT_EQ(judge(paste_of("a loss that only an assertion shows") + paste_of("a loss without an Xid")).findings.size(),
            1U);
}

TEST(Verdict, TheBannerOfTheLoadThatFailedIsNoReload) {
  EXPECT_EQ(judge(paste_of("a probe that failed")).findings.at(0).remedy, Remedy::reboot);
  EXPECT_EQ(judge(paste_of("a probe that failed") + paste_of("a quiet boot")).findings.at(0).remedy, Remedy::watch);
}

TEST(Verdict, ManyFindingsStillFitOneScreen) {
  std::string log;
  for (int gpu = 0; gpu < 64; ++gpu) {
    log += fmt::format("[100.000000] NVRM: Xid (PCI:0000:{:02x}:00): {}, text\n", gpu, 100 + gpu);
  }
  EXPECT_LE(split_lines(report_as_text(judge(log), {})).size(), 40U);
  EXPECT_GE(split_lines(report_as_text(judge(log), {.verbose = true})).size(), 200U);
}

std::string hang_summary(const std::string& more) {
  const Report report = judge(paste_of("a timeout") + more);
  return std::ranges::find(report.findings, FindingId::nccl_timeout, &Finding::id)->summary;
}

TEST(Hang, NamesTheRankThatStandsOut) {
  EXPECT_THAT(hang_summary("n2:7:8 [2] NCCL INFO comm 0x1 rank 2 nranks 4 cudaDev 2\n"),
              HasSubstr("rank 2 on n2 logged no timeout while the others did"));
  EXPECT_THAT(
      hang_summary(
          "[rank2]:[E ProcessGroupNCCL.cpp:1] [Rank 2] Received a dump signal due to a collective timeout from rank 0. "
          "Last enqueued NCCL work: 40, last completed NCCL work: 40.\n"),
      HasSubstr("rank 2 never reached"));
  EXPECT_THAT(hang_summary("[rank2]:[E ProcessGroupNCCL.cpp:1] [Rank 2] Watchdog caught collective operation timeout: "
                           "WorkNCCL(SeqNum=41, OpType=BROADCAST, NumelIn=8, NumelOut=8, Timeout(ms)=600000)\n"),
              HasSubstr("rank 2 waits in another collective"));
}

TEST(Hang, BlamesNobodyWhenMostRanksAreSilent) {
  EXPECT_EQ(hang_summary("n2:7:8 [2] NCCL INFO comm 0x1 rank 2 nranks 16 cudaDev 2\n"),
            "ALLREDUCE number 41 did not finish in 600 s");
  EXPECT_EQ(hang_summary(""), "ALLREDUCE number 41 did not finish in 600 s");
}

Report ignoring(std::string_view title, std::string_view rules) {
  return diagnose_facts(hosts_in(paste_of(title)), doctor::parse_ignore_rules(rules).value());
}

TEST(Ignore, TakesAnEventsConsequencesAlongButNoOtherSubject) {
  EXPECT_EQ(ignoring("one memory fault", "gpu.xid:48").verdict, Verdict::healthy);
  EXPECT_EQ(ignoring("one memory fault", "gpu.xid:48@17:00.0").verdict, Verdict::healthy);
  EXPECT_EQ(ignoring("one memory fault", "gpu.xid:48@0000:18:00.0,gpu.xid:94").verdict, Verdict::critical);
  EXPECT_EQ(ignoring("one of four is down", "rdma.*@mlx5_3").verdict, Verdict::healthy);
  EXPECT_EQ(ignoring("one link down", "p2p.link_down@1").verdict, Verdict::critical);
  EXPECT_EQ(ignoring("one link down", "p2p.link_down@2").verdict, Verdict::healthy);
  EXPECT_EQ(ignoring("topology right and links active, but P2P slow", "p2p.low_bandwidth").suspect, Layer::nccl);
}

TEST(Ignore, RefusesASlipOfTheFingers) {
  EXPECT_THAT(error_of(doctor::parse_ignore_rules("gpu.xids")), HasSubstr("did you mean gpu.xid?"));
  EXPECT_THAT(error_of(doctor::parse_ignore_rules("gpu.xid:many")), HasSubstr("ID[:CODE][@SUBJECT]"));
}

TEST(ExpectedGpus, CountsWhatTheDriverSaysOfACutListing) {
  const auto verdict = [](const std::string& text, unsigned expected) {
    Facts facts = facts_in(text);
    facts.expected_gpus = expected;
    return diagnose_facts({facts}).verdict;
  };
  EXPECT_EQ(verdict(paste_of("two sound GPUs"), 2), Verdict::healthy);
  EXPECT_EQ(verdict(paste_of("two sound GPUs"), 4), Verdict::critical);
  EXPECT_EQ(verdict("Attached GPUs : 4\n" + paste_of("a low generation when idle"), 4), Verdict::healthy);
  EXPECT_EQ(verdict(paste_of("a quiet boot"), 8), Verdict::healthy);
}

TEST(Pastes, AWrapOrACutNeverRaisesAFalseAlarm) {
  for (const PasteCase& one : paste_cases()) {
    for (size_t width = 64; one.suspect.empty() && width < 100; width += 3) {
      std::string wrapped;
      std::string cut_off;
      for (std::string_view line : split_lines(one.text)) {
        cut_off.append(line.substr(0, width)).append("\n");
        for (; !line.empty(); line.remove_prefix(std::min(width, line.size()))) {
          wrapped.append(line.substr(0, width)).append("\n");
        }
      }
      // A channel's line that is cut just there is another whole line.
      if (contains(cut_off, "NET/IB/0\n") || contains(one.text, "NET/IB/0\n")) {
        continue;
      }
      EXPECT_FALSE(judge(wrapped).suspect) << one.title << ", wrapped at " << width;
      const Report cut = judge(cut_off);
      const bool asks = cut.verdict == Verdict::warning && contains(cut.findings.at(0).summary, "does not say");
      EXPECT_TRUE(!cut.suspect || asks) << one.title << ", cut at " << width;
    }
  }
}

TEST(Pastes, GiveTheSameInPiecesOfAnySizeAndThroughABundle) {
  for (const PasteCase& one : paste_cases()) {
    paste::Reader reader("paste.txt", kNow);
    for (size_t at = 0; at < one.text.size(); at += 7) {
      ASSERT_TRUE(reader.feed(std::string_view(one.text).substr(at, 7)));
    }
    std::vector<Facts> hosts = paste::group_by_host({reader.finish()});
    for (Facts& host : hosts) {
      // A bundle is of a node, and holds nothing of a job.
      const JobFacts jobs = host.jobs;
      host = read_facts(write_facts(host)).value();
      host.jobs = jobs;
    }
    EXPECT_EQ(report_as_json(diagnose_facts(hosts)), report_as_json(judge(one.text))) << one.title;
  }
}

TEST(Pastes, ThatAreTornAndSplicedAlwaysGiveAReport) {
  EXPECT_TRUE(holds([] {
    std::string text;
    for (int piece = 0; piece < 6; ++piece) {
      const std::string& whole =
          paste_cases()[*rc::gen::resize(100, rc::gen::inRange<size_t>(0, paste_cases().size()))].text;
      const auto place = rc::gen::resize(100, rc::gen::inRange<size_t>(0, whole.size()));
      text +=
          whole.substr(*place, *place) + *rc::gen::element<std::string>("", "\n", "99999999999999999999", "-1", "\x1b");
    }
    const Report report = judge(text);
    RC_ASSERT(report_as_json(report).starts_with("{"));
    RC_ASSERT(!contains(report_as_text(report, {.verbose = true}) + report_as_markdown(report), "\x1b"));
  }));
}

TEST(Reports, KeepAnInputsTextAsText) {
  const Report report = judge("[ 1.000000] NVRM: Xid (PCI:0000:17:00): 94, pid=1, name=<img src=x>[a](b)|\x07, text\n");
  EXPECT_THAT(report_as_markdown(report), HasSubstr(R"(\<img src=x\>\[a\](b)\|?)"));
  EXPECT_THAT(report_as_text(report, {}), Not(HasSubstr("\x07")));
  EXPECT_THAT(report_as_text(report, {.colour = true}), HasSubstr("\x1b[1;33mWARNING\x1b[0m"));
}

}  // namespace
}  // namespace gpusleuth
