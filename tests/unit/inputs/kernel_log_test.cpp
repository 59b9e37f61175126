#include "formats/system/kernel_log.hpp"

#include "sources/host/kernel_log_reader.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

std::string summary(std::string_view line) {
  const auto event = parse_kernel_message(line);
  // The agent counts neither.
  if (!event || event->kind == EventKind::recovery || event->variant == kEcho) {
    return "nothing";
  }
  constexpr std::array kKinds{"xid", "sxid", "aer", "nvidia", "amd"};
  return std::string(trim(fmt::format("{} {} {} {}", kKinds.at(static_cast<size_t>(event->kind)),
                                      event->pci ? event->pci->kernel_form() : "-", event->code, event->detail)));
}

TEST(KernelLog, Xids) {
  EXPECT_EQ(summary("NVRM: Xid (PCI:0000:3b:00): 79, pid=1, name=(udev-worker), GPU has fallen off the bus."),
            "xid 0000:3b:00.0 79");
  EXPECT_EQ(summary("[ 1.5] NVRM: Xid (PCI:001b:01:00): 45, Ch 00000001 caused by previous Xid 149"),
            "xid 001b:01:00.0 45");
  EXPECT_EQ(summary("NVRM: Xid (0000:02:00): 8, Channel 00000001"), "xid 0000:02:00.0 8");
  const auto mig = parse_kernel_message("NVRM: Xid (PCI:0000:07:00 GPU-I:11 GPU-CI:00): 94, Contained");
  EXPECT_EQ(mig->pci->bus, 7);
  EXPECT_EQ(mig->instance, 11);
  EXPECT_EQ(summary("NVRM: Xid (PCI:0000:3b:00): "), "nothing");
}

TEST(KernelLog, AnSxidIsNoXidAndItsLaterLinesAreNoEvents) {
  const std::string start = "nvidia-nvswitch2: SXid (PCI:0000:a1:00.0): ";
  EXPECT_EQ(summary(start + "24007, Fatal, Link 2 some fault"), "sxid 0000:a1:00.0 24007 fatal");
  EXPECT_EQ(summary(start + "11012, Non-fatal, Link 3 corrected"), "sxid 0000:a1:00.0 11012 non_fatal");
  EXPECT_EQ(summary(start + "24007, Severity 1 Engine instance 2"), "nothing");
  EXPECT_EQ(summary(start + "24007, Data {0x1, 0x2}"), "nothing");
}

TEST(KernelLog, AerCountsOneLineOfEachReport) {
  const std::string start = "pcieport 0000:20:03.1: PCIe Bus Error: severity=";
  EXPECT_EQ(summary("Jan  2 10:11:12 n1 kernel: " + start + "Corrected, type=Physical Layer"),
            "aer 0000:20:03.1 0 correctable");
  EXPECT_EQ(summary(start + "Correctable, type=Physical Layer"), "aer 0000:20:03.1 0 correctable");
  EXPECT_EQ(summary(start + "Uncorrected (Non-Fatal), type=Transaction Layer"), "aer 0000:20:03.1 0 non_fatal");
  EXPECT_EQ(summary(start + "Uncorrectable (Fatal), type=Inaccessible"), "aer 0000:20:03.1 0 fatal");
  EXPECT_EQ(summary("nvidia 0000:21:00.0: AER: aer_status: 0x00000001, aer_mask: 0x0"), "aer 0000:21:00.0 0 unknown");
  EXPECT_EQ(summary("pcieport 0000:20:03.1: AER: Corrected error received: 0000:21:00.0"), "nothing");
  EXPECT_EQ(summary("pcieport 0000:20:03.1: AER: enabled with IRQ 40"), "nothing");
}

TEST(KernelLog, DriverEvents) {
  EXPECT_EQ(summary("NVRM: The NVIDIA GPU 0000:31:00.0\\x0aNVRM: (PCI ID: 10de:2330) installed in this system "
                    "has\\x0aNVRM: fallen off the bus"),
            "nvidia 0000:31:00.0 0 fell_off_bus");
  const std::string amd = "amdgpu 0000:c5:00.0: amdgpu: ";
  EXPECT_EQ(summary(amd + "GPU reset(2) failed"), "amd 0000:c5:00.0 0 reset_failed");
  EXPECT_EQ(summary(amd + "GPU reset begin!"), "amd 0000:c5:00.0 0 reset");
  EXPECT_EQ(summary(amd + "2 new uncorrectable hardware errors detected in umc block"),
            "amd 0000:c5:00.0 0 ecc_uncorrectable");
  EXPECT_EQ(summary(amd + "10 correctable hardware errors detected in umc block"),
            "amd 0000:c5:00.0 0 ecc_correctable");
  EXPECT_EQ(summary(amd + "7 new correctable hardware errors detected in xgmi_wafl block"),
            "amd 0000:c5:00.0 0 xgmi_error");
  EXPECT_EQ(summary("[drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring gfx timeout, signaled seq=1, emitted seq=2"),
            "amd - 0 hang");
  for (const char* harmless :
       {"2 uncorrectable hardware errors detected in total in umc block", "MEM ECC is active.",
        "0 uncorrectable hardware errors detected in gfx block", "SMU driver if version not matched", "MODE1 reset",
        "GPU reset(2) succeeded!", "resume of IP block <smu> succeeded", "add ip block number 3 <psp>"}) {
    EXPECT_EQ(summary(amd + harmless), "nothing") << harmless;
  }
}

TEST(KernelLogReader, TellsTheBacklogFromNewEventsAndCountsOverruns) {
  const TempTree tree;
  KernelLogReader reader(tree.root());
  Poll absent;
  EXPECT_EQ(reader.read(absent).error().code, ENOENT);

  tree.write("proc/stat", "btime 1000\n");
  tree.write("dev/kmsg", "4,10,5000000,-;NVRM: Xid (PCI:0000:3b:00): 13, a\n DEVICE=+pci:0000:3b:00.0\n");
  Poll first;
  ASSERT_TRUE(reader.read(first));
  ASSERT_EQ(first.events.size(), 1);
  EXPECT_TRUE(first.events[0].before_start);
  EXPECT_EQ(first.events[0].time, 1005);

  Poll later;
  tree.append("dev/kmsg", "4,14,6000000,-;NVRM: Xid (PCI:0000:3b:00): 7");
  ASSERT_TRUE(reader.read(later));
  EXPECT_TRUE(later.events.empty());
  tree.append("dev/kmsg", "9, b\n");
  later = {};
  ASSERT_TRUE(reader.read(later));
  ASSERT_EQ(later.events.size(), 1);
  EXPECT_EQ(later.events[0].code, 79);
  EXPECT_FALSE(later.events[0].before_start);
  EXPECT_EQ(value_of(later.samples, Metric::kernel_log_lost), 3);
}

}  // namespace
}  // namespace gpusleuth
