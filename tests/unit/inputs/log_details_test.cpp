// What the parsers tell the rules beside the finding itself: variants, kinds, columns and models.

#include "analysis/cost/prices.hpp"
#include "diagnosis/diagnoser.hpp"
#include "doctor_support.hpp"
#include "formats/paste/reader.hpp"
#include "formats/text/line_splitter.hpp"
#include "model/facts/facts_json.hpp"
#include "model/hardware/gpu_models.hpp"
#include "model/hardware/xid.hpp"

namespace gpusleuth {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Of a node whose one GPU answers, a day after the paste's events.
Facts live_node(Facts facts, const PciAddress& address) {
  facts.live_at = kNow;
  facts.add(GpuFacts{.index = 0, .pci = address, .listed = Evidence()});
  for (RepeatedEvent& event : facts.events) {
    event.last.time = kNow - 86400 + event.last.uptime.value_or(0);
  }
  return facts;
}

Facts with_code_alone(unsigned code) {
  return {.events = {{.kind = EventKind::xid, .pci = PciAddress{0, 0x17}, .code = code, .count = 1}}};
}

Finding first_finding(const Facts& facts) { return diagnose_facts({facts}).findings.at(0); }

TEST(XidCodes, ThatNeedTheirLineAreAWarningWithoutIt) {
  for (const unsigned code : {144U, 145U, 146U, 147U, 148U, 149U, 150U, 154U}) {
    const Finding finding = first_finding(with_code_alone(code));
    EXPECT_EQ(finding.severity, Severity::warning) << code;
    EXPECT_THAT(finding.action, HasSubstr("Pass the kernel log")) << code;
  }
}

// The alert for an Xid that is a warning fires only for these classes.
TEST(XidCodes, ThatRaiseAnAlarmHaveAClassThatAlerts) {
  for (unsigned code = 1; code < 200; ++code) {
    if (first_finding(with_code_alone(code)).severity > Severity::info) {
      EXPECT_TRUE(is_one_of(describe_xid(code).category, "hardware driver unknown")) << code;
    }
  }
}

TEST(XidCodes, OfTheCatalogueAreAllKnown) {
  for (unsigned code = 119; code <= 176; ++code) {
    EXPECT_NE(describe_xid(code).category, "unknown") << code;
  }
}

TEST(XidCodes, WithoutTheirLineEndOnceTheDriverAsksForNoRecovery) {
  Facts facts = live_node(with_code_alone(145), {0, 0x17});
  EXPECT_EQ(first_finding(facts).ended, "");
  facts.gpus[0].set(GpuDetail::recovery_action, 0, {});
  EXPECT_EQ(first_finding(facts).ended, "it has stopped");
}

TEST(AnAgentsScrape, GivesItsEventsTheAgentsSeverity) {
  const auto marks = [](std::string_view counter, std::string_view finding, std::string_view severity) {
    return marks_of(
        judge(fmt::format("gpusleuth_layer_status{{layer=\"gpu\"}} 1\n{},pci_bus_id=\"00000000:17:00.0\"}} 1\n"
                          "gpusleuth_finding{{{},severity=\"{}\",subject=\"0000:17:00.0\"}} 1\n",
                          counter, finding, severity)));
  };
  constexpr auto kXid = R"(gpusleuth_gpu_xid_errors_total{code="149")";
  EXPECT_THAT(marks(kXid, R"(id="gpu.xid",code="149")", "critical"), ElementsAre("!gpu.xid:149"));
  EXPECT_THAT(marks(kXid, R"(id="gpu.xid",code="149")", "warning"), ElementsAre("?gpu.xid:149"));
  EXPECT_THAT(marks(kXid, R"(id="gpu.xid",code="149")", "info"), ElementsAre("gpu.xid:149"));
  constexpr auto kHang = R"(gpusleuth_gpu_driver_events_total{driver="amdgpu",event="hang")";
  EXPECT_THAT(marks(kHang, R"(id="gpu.hang")", "critical"), ElementsAre("!gpu.hang"));
  EXPECT_THAT(marks(kHang, R"(id="gpu.hang")", "warning"), ElementsAre("?gpu.hang"));
}

TEST(AnAmdQueueReset, NamesTheProcessAndEndsWithIt) {
  Facts facts = live_node(facts_in(paste_of("an AMD hang that a reset of the job's queues ended")), {0, 0x85});
  facts.gpus[0].users = {{{.pid = 412}}};
  EXPECT_THAT(first_finding(facts).summary, HasSubstr("(infer, pid 412)"));
  EXPECT_EQ(first_finding(facts).remedy, Remedy::restart_job);
  facts.gpus[0].users = {{{.pid = 500}}};
  EXPECT_EQ(first_finding(facts).ended, "the job has ended");
}

TEST(AnIdleLink, IsToBeReadAgainUnderLoad) {
  EXPECT_THAT(judge(paste_of("the link lines of an idle card alone")).layer_results[Layer::pcie].gaps,
              Contains(HasSubstr("under load")));
}

TEST(NcclTests, RowsAreReadInEveryLayout) {
  const std::vector<std::pair<std::string, double>> cases{
      {"1073741824 268435456 float sum -1 1515.36 708.57 1240.0 0 1503.21 714.30 1250.0 0", 1250},
      {"1073741824 268435456 float none -1 894.78 1200.0 1050.0 0 894.78 1200.0 1050.0 N/A", 1050},
      // The columns for each iteration fit the size by chance.
      {"268435456 67108864 float sum -1 520.00 516.22 903.39 0 510.00 530.00 2000.00 1.20 520.00 516.22 903.39 0",
       903.39},
      {"# size count type redop root cputime algbw busbw #wrong cputime algbw busbw #wrong\n"
       "1073741824 268435456 float sum -1 45.20 265.71 465.00 0 44.10 266.29 466.00 0",
       466}};
  for (const auto& [text, busbw] : cases) {
    const CollectiveTest test = facts_in(text).collective_tests.at(0);
    EXPECT_EQ(test.rows.at(0).busbw, busbw) << text;
    EXPECT_FALSE(test.wrong) << text;
  }
}

TEST(NcclTests, OfGroupsDescribeOneGroup) {
  const auto shape = [](const std::string& text) {
    const CollectiveTest test = facts_in(text).collective_tests.at(0);
    return std::array{test.ranks.value_or(0), test.hosts.value_or(0), test.groups_per_host.value_or(0)};
  };
  EXPECT_THAT(shape(paste_of("two rails at once")), ElementsAre(2, 2, 2));
  EXPECT_THAT(shape(paste_of("a slow group on each node")), ElementsAre(2, 1, 1));
  // Most rank lines are left out.
  EXPECT_THAT(shape("#  Rank  0 Group  0 Pid 1 on n1 device 0 [0x18] H100\n"
                    "#  Rank  1 Group  1 Pid 2 on n1 device 1 [0x19] H100\n"
                    "#  Rank 15 Group  7 Pid 3 on n2 device 7 [0x20] H100\n"
                    "1073741824 268435456 float sum -1 22369.6 48.00 48.00 0 22369.6 48.00 48.00 0"),
              ElementsAre(2, 2, 8));
}

TEST(Models, MatchByWholeWords) {
  for (const char* name : {"NVIDIA A100-SXM4-80GB", "GA100 [A100 SXM4 40GB]", "nvidia_a100_sxm4_80gb"}) {
    EXPECT_EQ(describe_model(name).busbw, 230) << name;
  }
  for (const char* name : {"NVIDIA RTX A1000", "NVIDIA T400", "GB202GL [RTX PRO 6000]", "GB100", ""}) {
    EXPECT_EQ(describe_model(name).names, "") << name;
  }
  EXPECT_FALSE(is_model("NVIDIA GH200", "H200|H20"));
  EXPECT_TRUE(is_model("NVIDIA H20-3e", "H200|H20"));
  EXPECT_TRUE(is_model("AMD Instinct MI325X", "MI3*"));
  EXPECT_FALSE(is_model("AMD Instinct MI325X", "MI3"));
}

TEST(Models, GetOnlyTheirOwnPrice) {
  EXPECT_FALSE(is_known(price_of("NVIDIA RTX A400", {}).per_hour));
  EXPECT_EQ(price_of("NVIDIA L40S", {}).per_hour, 1);
  const Prices own = parse_prices("H200=7,T4=8,A100=9").value();
  for (const char* name : {"NVIDIA GH200 480GB", "NVIDIA T400", "NVIDIA RTX A1000"}) {
    EXPECT_FALSE(price_of(name, own).given) << name;
  }
  EXPECT_EQ(price_of("Tesla T4", own).per_hour, 8);
}

TEST(DriverProblems, AreJudgedByTheirKindAndVendorAlone) {
  Facts facts = facts_in("Failed to initialize NVML: Unknown Error\n");
  facts.driver_problems.at(0).from.text.clear();
  EXPECT_THAT(first_finding(facts).action, HasSubstr("restart the container"));

  facts = facts_in(paste_of("two sound GPUs") + "ERROR:root:Driver not initialized (amdgpu not found in modules)\n");
  facts.driver_problems.at(0).from.text.clear();
  EXPECT_EQ(first_finding(facts).severity, Severity::info);
}

TEST(FactsOfVersionOne, GainWhatOnlyTheirEvidenceSaid) {
  const Facts facts = read_facts(R"({"gpusleuth_facts": 1, "node": {
      "events": [{"kind": "xid", "code": 149, "count": 1, "evidence": [{"source": "/dev/kmsg", "text": "149, NETIR Fatal"}]},
                 {"kind": "xid", "code": 145, "count": 1, "evidence": [{"source": "NVML", "text": "Xid 145"}]}],
      "pci": {"0000:10:00.0": {"acs_redirect": {"value": true, "from": {"text": "ACSCtl: ReqRedir+ CmpltRedir-"}}}},
      "rdma_tests": [{"failure": {"text": "Completion with error at client"}}]}})")
                          .value();
  EXPECT_THAT(marks_of(diagnose_facts({facts})),
              ElementsAre("!gpu.xid:149", "?gpu.xid:145", "?rdma.link_errors", "gdr.acs_redirect"));
  EXPECT_TRUE(facts.pci.begin()->second.redirects_requests);
  EXPECT_FALSE(facts.pci.begin()->second.redirects_completions);
}

TEST(FactsOfThisVersion, GiveEveryPastesFindingsAgain) {
  for (const PasteCase& one : paste_cases()) {
    std::vector<Facts> hosts;
    for (const Facts& facts : hosts_in(one.text)) {
      hosts.push_back(read_facts(write_facts(facts)).value());
      // A bundle is of a node, and holds nothing of a job.
      hosts.back().jobs = facts.jobs;
    }
    EXPECT_EQ(marks_of(diagnose_facts(hosts)), one.findings) << one.title;
  }
}

// "NUMBER:TEXT" for each line, or only "binary".
std::vector<std::string> lines_of(std::string_view bytes, size_t piece) {
  LineSplitter splitter;
  std::vector<std::string> lines;
  const auto read_lines = [&] {
    for (std::string_view line; splitter.next(line);) {
      // Where a piece ends within a run of NULs, one of them may stay, as any lone NUL does.
      lines.push_back(fmt::format("{}:{}", splitter.line_number(), join(split(line, '\0'), "")));
    }
  };
  for (size_t at = 0; at < bytes.size(); at += piece) {
    splitter.feed(bytes.substr(at, piece));
    read_lines();
  }
  splitter.close();
  read_lines();
  EXPECT_EQ(splitter.first_cut(), 0U);
  return splitter.is_text() ? lines : std::vector<std::string>{"binary"};
}

TEST(Nuls, AtTheStartAreDroppedHoweverMany) {
  for (const size_t count : {1U, 2U, 3U, 1023U, 4095U, 4096U, 4097U, 5U << 20U}) {
    EXPECT_THAT(lines_of(std::string(count, '\0') + "one\ntwo", 4096), ElementsAre("1:one", "2:two")) << count;
  }
  EXPECT_THAT(lines_of(std::string(5000, '\0'), 4096), IsEmpty());
}

TEST(Nuls, InTheMiddleEndATornLine) {
  for (const size_t count : {2U, 4087U, 4088U, 4089U, 5U << 20U}) {
    EXPECT_THAT(lines_of("one\ntorn" + std::string(count, '\0') + "boot\nlast\n", 4096),
                ElementsAre("1:one", "2:torn", "2:boot", "3:last"))
        << count;
  }
  EXPECT_THAT(lines_of("one\n" + std::string(100, '\0') + "two\n", 4096), ElementsAre("1:one", "2:two"));
}

TEST(Nuls, LeaveUtf16AndBinaryFilesRecognised) {
  const std::string little("a\0\xe9\0\n\0b\0", 8);
  const std::string big("\0a\0\xe9\0\n\0b", 8);
  for (const size_t count : {0U, 2U, 4096U}) {
    const std::string nuls(count, '\0');
    EXPECT_THAT(lines_of(nuls + little, 4096), ElementsAre("1:aé", "2:b")) << count;
    EXPECT_THAT(lines_of(nuls + big, 4096), ElementsAre("1:aé", "2:b")) << count;
    EXPECT_THAT(lines_of(nuls + std::string("\177ELF\2\1\1\0\0\0\3\0", 12), 4096), ElementsAre("binary")) << count;
  }
}

TEST(Nuls, HideNothingOfAPaste) {
  const std::string nuls(size_t{5} << 20U, '\0');
  const std::string log = nuls + "[ 5.000000] usb 1-1: new hi" + nuls + paste_of("a GPU that does not start");
  EXPECT_THAT(marks_of(judge(log)), ElementsAre("!gpu.driver_error"));
  EXPECT_THAT(paste::read_text("log", log, kNow).value().input.notes, IsEmpty());
}

}  // namespace
}  // namespace gpusleuth
