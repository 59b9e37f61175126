// Faults of a node's set-up, and hints from one snapshot. Their cases are in fixtures/doctor.

#include <algorithm>

#include "doctor_support.hpp"
#include "formats/system/kernel_log.hpp"
#include "model/facts/facts_json.hpp"
#include "model/facts/setup_message.hpp"

namespace gpusleuth {
namespace {

using testing::IsEmpty;

Finding only_finding(const Report& report) {
  EXPECT_EQ(report.findings.size(), 1U);
  return report.findings.at(0);
}

TEST(Setup, EachFaultGetsItsOwnAdviceAndNoOther) {
  for (const auto& [title, advice] : std::map<std::string, std::string>{
           {"a card that needs the open module", "nvidia-open"},
           {"a card that is too old for the open module", "proprietary kernel module"},
           {"a card without an address range", "Above 4G"},
           {"nouveau came first", "Blacklist"},
           {"every card is kept for a guest", "vfio-pci"},
           {"a card for a legacy driver", "legacy branch"},
           {"a firmware file that is needed", "linux-firmware"},
           {"Secure Boot refuses the module", "mokutil"},
           {"Fabric Manager of another version, in a syslog", "exactly the driver's version"},
           {"an unknown error in a container", "restart the container"},
           {"the toolkit under a rootless runtime", "no-cgroups"},
           {"the driver's container finds no headers", "uname -r"},
           {"a container before the device files", "nvidia-modprobe"},
           {"amdgpu names the firmware that it lacks", "linux-firmware"},
           {"a device plugin without the runtime", "runtimeClassName"}}) {
    SCOPED_TRACE(title);
    const Finding finding = only_finding(judge(paste_of(title)));
    EXPECT_EQ(finding.remedy, Remedy::configure);
    EXPECT_THAT(finding.action, HasSubstr(advice));
  }
}

TEST(Setup, NoFaultAsksForAReplacement) {
  for (const SetupFaultInfo& about : setup_faults()) {
    EXPECT_NE(about.remedy, Remedy::replace) << about.name;
    EXPECT_THAT(std::string(about.action), Not(HasSubstr("replace"))) << about.name;
    for (const std::string_view other : split_words(about.superseded_by)) {
      EXPECT_NE(find_setup_fault(other), nullptr) << other;
    }
  }
}

TEST(Setup, AFaultExplainsNoOtherGpuAndNothingAfterAReload) {
  const std::string failure = "[  90.000000] NVRM: GPU 0000:{}:00.0: RmInitAdapter failed! (0x62:0x65:1800)\n";
  const std::string reload = "[  80.000000] NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  570.86.15 \n";
  const std::string fault = paste_of("a card that needs the open module");
  for (const std::string& text :
       {fault + fmt::format(fmt::runtime(failure), "41"), fault + reload + fmt::format(fmt::runtime(failure), "17")}) {
    EXPECT_GT(std::ranges::count(judge(text).findings, Remedy::reboot, &Finding::remedy), 0) << text;
  }
}

TEST(Setup, AShortCountIsPutDownToTheCardThatAGuestHolds) {
  Facts facts = facts_in(paste_of("the third is given to a virtual machine"));
  facts.expected_gpus = 3;
  EXPECT_EQ(only_finding(diagnose_facts({facts})).remedy, Remedy::configure);
  facts.expected_gpus = 4;
  EXPECT_EQ(only_finding(diagnose_facts({facts})).remedy, Remedy::reboot);
}

TEST(Setup, TheKernelsMessageIsReadFromOneRecordAndKeptInABundle) {
  const auto event = KernelMessages().parse(
      R"(NVRM: This PCI I/O region assigned to your NVIDIA device is invalid:\x0aNVRM: BAR1 is 0M @ 0x0 (PCI:0000:17:00.0))");
  ASSERT_TRUE(event);
  EXPECT_EQ(event->detail, "bar_unassigned");
  EXPECT_EQ(event->pci, PciAddress::parse("0000:17:00.0"));

  const Facts kept = read_facts(write_facts(facts_in(paste_of("a card without an address range")))).value();
  EXPECT_THAT(only_finding(diagnose_facts({kept})).action, HasSubstr("Above 4G"));
}

TEST(Setup, ALaterRegistrationEndsThePluginsFailure) {
  const std::string failure = paste_of("the device plugin cannot register");
  const std::string success = "2025/03/03 09:00:30 Registered device plugin for 'nvidia.com/gpu' with Kubelet\n";
  EXPECT_THAT(judge(failure + success).findings, IsEmpty());
  EXPECT_EQ(only_finding(judge(success + failure)).id, FindingId::gpu_missing);
}

TEST(Setup, APodsNameAtThePromptShowsThatTheErrorIsAContainers) {
  const std::string rest = ":/# nvidia-smi\nFailed to initialize NVML: Unknown Error\n";
  EXPECT_EQ(only_finding(judge("root@trainer-7d9f8c6b5d-x2k4q" + rest)).id, FindingId::app_hidden_gpus);
  EXPECT_EQ(only_finding(judge("root@gpu-training-node1" + rest)).id, FindingId::gpu_driver_error);
}

TEST(Setup, SchedulersNameTheNodeAndTheCounts) {
  const Finding kubernetes = only_finding(judge(paste_of("fewer allocatable than the capacity")));
  EXPECT_EQ(kubernetes.host, "n7");
  EXPECT_THAT(kubernetes.summary, HasSubstr("6 of the node's 8"));
  const Finding slurm = only_finding(judge("me@login1:~$ scontrol show node n3\n" + paste_of("slurmd counts too few")));
  EXPECT_EQ(slurm.host, "n3");
  EXPECT_THAT(slurm.summary, HasSubstr("7 of the 8"));
  EXPECT_EQ(only_finding(judge(paste_of("sinfo cuts the reason"))).host, "n[4-5]");
  EXPECT_THAT(only_finding(judge("$ kubectl describe nodes | grep com/gpu:\nnvidia.com/gpu: 4\nnvidia.com/gpu: 4\n"
                                 "nvidia.com/gpu: 4\nnvidia.com/gpu: 1\n"))
                  .summary,
              HasSubstr("1 of the node's 4"));
}

TEST(Setup, FabricManagersFailureEndsWhenItStartsOnTheSameHost) {
  EXPECT_THAT(judge(paste_of("Fabric Manager of another version, in a syslog") +
                    "Mar  3 11:00:00 n1 nv-fabricmanager[99]: Successfully configured all the available NVSwitches.\n")
                  .findings,
              IsEmpty());
  const Report report = judge(paste_of("Fabric Manager of another version, in a syslog") +
                              "Mar  3 11:00:00 n2 systemd[1]: Started NVIDIA fabric manager service.\n");
  EXPECT_EQ(only_finding(report).host, "n1");
}

TEST(Setup, TheMessageIsQuotedWithoutTheRuntimesPreamble) {
  const Finding finding = only_finding(judge(std::string(500, 'x') + " " + paste_of("an image for a newer driver")));
  EXPECT_THAT(finding.evidence.at(0).text, HasSubstr("cuda>=12.8"));
}

TEST(Setup, ARuntimesErrorIsNoExceptionOfTheJob) {
  const Report report = judge("Error: failed to start container: " + paste_of("an image for a newer driver"));
  EXPECT_EQ(report.findings.at(0).id, FindingId::app_cuda_mismatch);
  EXPECT_EQ(std::ranges::count(report.findings, "", &Finding::caused_by), 1);
}

TEST(Hints, AreNotGivenForATableInAJobsLog) {
  std::string log = paste_of("memory is held and nothing runs");
  for (int step = 1; step <= 30; ++step) {
    log += fmt::format("step {} loss 2.5\n", step);
  }
  EXPECT_THAT(judge(log).findings, IsEmpty());
}

TEST(Hints, SayThatTheyAreHintsAndHowToConfirmThem) {
  for (const PasteCase& one : paste_cases()) {
    for (const Finding& finding : judge(one.text).findings) {
      if (finding.is_cause()) {
        EXPECT_EQ(finding.severity, Severity::info) << one.title;
        EXPECT_THAT(finding.summary, HasSubstr("a hint")) << one.title;
        EXPECT_THAT(finding.action, HasSubstr("gpusleuth run --pid")) << one.title;
      }
    }
  }
  EXPECT_THAT(only_finding(judge(paste_of("two GPUs spin and one waits"))).action, HasSubstr("the rank on GPU 2"));
}

TEST(Hints, AreNotGivenOnALiveNode) {
  Facts facts = facts_in(paste_of("memory is held and nothing runs"));
  facts.live_at = kNow;
  EXPECT_THAT(diagnose_facts({facts}).findings, IsEmpty());
}

}  // namespace
}  // namespace gpusleuth
