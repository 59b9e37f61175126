#include "formats/system/key_values.hpp"
#include "sources/host/host_readers.hpp"
#include "sources/host/kept_files.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

using enum Metric;

class Host : public testing::Test {
 protected:
  Status read(Status (*reader)(const Folder&, Samples&)) { return reader(tree.root(), samples); }
  std::optional<double> value(Metric metric, const std::vector<std::string>& labels = {}) {
    return value_of(samples, metric, labels);
  }

  TempTree tree;
  Samples samples;
};

TEST_F(Host, Cpu) {
  tree.write(
      "proc/stat",
      "cpu  150 1 50 9000 25 2 3 4 10 0\ncpu0 1 1 1 1\ncpu1 1 1 1 1\nctxt 77\nbtime 1700000000\nprocs_blocked 2\n");
  tree.write("proc/loadavg", "0.50 1.25 2.00 1/100 42\n");
  ASSERT_TRUE(read(read_cpu));
  EXPECT_EQ(value(host_cpu_seconds, {"user"}), 1.5);
  EXPECT_EQ(value(host_cpu_seconds, {"iowait"}), 0.25);
  EXPECT_EQ(value(host_cpu_seconds, {"steal"}), 0.04);
  EXPECT_EQ(value(host_cpus), 2);
  EXPECT_EQ(value(host_tasks, {"blocked"}), 2);
  EXPECT_EQ(value(host_load, {"5m"}), 1.25);
}

TEST_F(Host, MemoryKeysAreMatchedWhole) {
  tree.write("proc/meminfo",
             "MemTotal: 1000 kB\nMemFree: 100 kB\nBuffers: 10 kB\nSwapCached: 999 kB\nCached: 200 kB\n"
             "Active(anon): 5 kB\nActive: 300 kB\nSlab: 40 kB\n");
  ASSERT_TRUE(read(read_memory));
  EXPECT_EQ(value(host_memory_cached), 200 * 1024);
  EXPECT_EQ(value(host_memory_active), 300 * 1024);
  EXPECT_EQ(value(host_memory_used), 650 * 1024);
  EXPECT_EQ(value(host_memory_available), std::nullopt);
}

TEST_F(Host, AMissingFileIsAbsenceAndABrokenOneAnError) {
  EXPECT_EQ(read(read_cpu).error().code, ENOENT);
  tree.write("proc/stat", "nonsense\n");
  const Status broken = read(read_cpu);
  EXPECT_NE(broken.error().code, ENOENT);
  EXPECT_THAT(error_of(broken), HasSubstr("proc/stat: no line for all CPUs"));
}

TEST_F(Host, Pressure) {
  tree.write("proc/pressure/io",
             "some avg10=12.50 avg60=1.00 avg300=0.00 total=2500000\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=1\n");
  ASSERT_TRUE(read(read_pressure));
  EXPECT_EQ(value(host_pressure_seconds, {"io", "some"}), 2.5);
  EXPECT_EQ(value(host_pressure_ratio, {"io", "some"}), 0.125);
}

TEST_F(Host, DiskTrafficLeavesOutPartitionsAndUnusedDevices) {
  tree.write("proc/diskstats",
             " 259 0 nvme0n1 10 1 80 500 20 2 160 700 3 1500 2500 4 0 32 9 0 0\n"
             " 259 1 nvme0n1p1 10 1 80 500 20 2 160 700 3 1500 2500 4 0 32 9 0 0\n"
             " 8 0 sda 1 0 8 1 0 0 0 0 0 1 1\n 8 1 sda1 1 0 8 1 0 0 0 0 0 1 1\n"
             " 7 0 loop0 0 0 0 0 0 0 0 0 0 0 0\n 7 1 loop1 1 0 8 1 0 0 0 0 0 1 1\n");
  ASSERT_TRUE(read(read_disk_traffic));
  EXPECT_EQ(count_of(samples, disk_busy_seconds), 3);
  EXPECT_EQ(value(disk_bytes, {"nvme0n1", "read"}), 80 * 512);
  EXPECT_EQ(value(disk_operations, {"nvme0n1", "write"}), 20);
  EXPECT_EQ(value(disk_bytes, {"nvme0n1", "discard"}), 32 * 512);
  EXPECT_EQ(value(disk_wait_seconds, {"nvme0n1", "write"}), 0.7);
  EXPECT_EQ(value(disk_busy_seconds, {"nvme0n1"}), 1.5);
  EXPECT_EQ(value(disk_queue_seconds, {"nvme0n1"}), 2.5);
  EXPECT_EQ(value(disk_bytes, {"sda", "discard"}), std::nullopt);
}

TEST_F(Host, BlockDevices) {
  const std::string sata = "sys/devices/pci0000:00/0000:00:17.0/ata1/host0/block/sda";
  tree.write(sata, {{"size", "2048"},
                    {"dev", "8:0"},
                    {"ro", "0"},
                    {"removable", "0"},
                    {"queue/rotational", "1"},
                    {"device/model", "Spinner 9000   "},
                    {"sda1/dev", "8:1"}});
  tree.link("sys/block/sda", sata);
  tree.write("sys/block/dm-0", {{"size", "8"}, {"dev", "253:0"}, {"dm/uuid", "LVM-abc"}, {"dm/name", "vg-root"}});
  tree.write("sys/block/loop0", {{"size", "0"}});
  tree.write("proc/self/mountinfo",
             "30 1 8:1 / /my\\040data rw - xfs /dev/sda1 rw\n31 1 8:1 /pod /bind rw - xfs /dev/sda1 rw\n");
  ASSERT_TRUE(read(read_block_devices));
  EXPECT_EQ(count_of(samples, disk_info), 2);
  EXPECT_EQ(value(disk_info, {"sda", "8:0", "disk", "sata", "Spinner 9000", "1", "0", "0"}), 1);
  EXPECT_EQ(value(disk_info, {"dm-0", "253:0", "lvm", "", "vg-root", "", "", ""}), 1);
  EXPECT_EQ(value(disk_size, {"sda"}), 1048576);
  EXPECT_EQ(value(disk_mount_info, {"sda", "sda1", "/my data", "xfs"}), 1);
  EXPECT_EQ(count_of(samples, disk_mount_info), 1);
}

TEST_F(Host, Network) {
  tree.write("proc/net/dev",
             "Inter-| Receive\n face |bytes\n  eth0:123456789012 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n");
  tree.write("sys/class/net", {{"eth0/speed", "100000"}, {"eth0/duplex", "full"}, {"eth1/speed", "-1"}});
  ASSERT_TRUE(read(read_network_traffic) && read(read_network_links));
  EXPECT_EQ(value(network_bytes, {"eth0", "receive"}), 123456789012);
  EXPECT_EQ(value(network_bytes, {"eth0", "transmit"}), 9);
  EXPECT_EQ(value(network_drops, {"eth0", "transmit"}), 12);
  EXPECT_EQ(value(network_compressed, {"eth0", "transmit"}), 16);
  EXPECT_EQ(value(network_multicast, {"eth0"}), 8);
  EXPECT_EQ(value(network_speed, {"eth0", "full"}), 12.5e9);
  EXPECT_EQ(count_of(samples, network_speed), 1);
}

TEST_F(Host, NfsCountsAnExportMountedTwiceOnce) {
  const auto mount = [](std::string_view path, std::string_view mode) {
    return fmt::format(
        "device nas:/sets mounted on {} with fstype nfs4 statvers=1.1\n\topts:\t{},vers=4.2\n"
        "\tbytes:\t1000 2000 30 40 500 600 7 8\n\tper-op statistics\n\t    READ: 10 12 0 1 2 3 40 1500 0\n"
        "\t GETATTR: 5 5 0 1 2 3 4 100 0\n\t  LOOKUP: 6 6 0 1 2 3 4 150 0\n\n",
        path, mode);
  };
  tree.write("proc/self/mountstats",
             "device nfsd mounted on /proc/fs/nfsd with fstype nfsd\n" + mount("/data", "rw") + mount("/pod", "ro"));
  ASSERT_TRUE(read(read_nfs));
  EXPECT_EQ(count_of(samples, nfs_bytes), 2);
  EXPECT_EQ(value(nfs_bytes, {"nas:/sets", "/data", "read"}), 500);
  EXPECT_EQ(value(nfs_application_bytes, {"nas:/sets", "/data", "write"}), 2040);
  EXPECT_EQ(value(nfs_retransmissions, {"nas:/sets", "/data", "read"}), 2);
  EXPECT_EQ(value(nfs_request_seconds, {"nas:/sets", "/data", "read"}), 1.5);
  EXPECT_EQ(value(nfs_requests, {"nas:/sets", "/data", "metadata"}), 11);
}

TEST_F(Host, CgroupV2TakesTheTightestLimitOfItsParents) {
  tree.write("proc/self/cgroup", "0::/pods/job\n");
  tree.write("sys/dev/block/8:0/uevent", "MAJOR=8\nDEVNAME=sda\n");
  tree.write("sys/fs/cgroup",
             {{"cgroup.controllers", "cpu io memory"}, {"pods/cpu.max", "250000 100000"}, {"pods/memory.max", "8192"}});
  tree.write("sys/fs/cgroup/pods/job",
             {{"cpu.max", "max 100000"},
              {"memory.max", "4096"},
              {"memory.high", "max"},
              {"cpuset.cpus.effective", "0-3,8"},
              {"cpu.stat", "usage_usec 1500000\nnr_periods 10\nnr_throttled 4\nthrottled_usec 250000"},
              {"memory.events", "high 1\nmax 2\noom 9\noom_kill 3"},
              {"io.stat", "8:0 rbytes=100 wbytes=200 rios=1 wios=2"},
              {"io.max", "8:0 rbps=1000 wbps=max riops=max wiops=50"},
              {"cpu.pressure", "some avg10=0.00 total=3000000"}});
  ASSERT_TRUE(read_cgroups(tree.root(), {}, samples));
  const std::string job = "/pods/job";
  EXPECT_EQ(value(cgroup_cpu_limit, {job}), 2.5);
  EXPECT_EQ(value(cgroup_memory_limit, {job}), 4096);
  EXPECT_EQ(value(cgroup_memory_high, {job}), std::nullopt);
  EXPECT_EQ(value(cgroup_cpus, {job}), 5);
  EXPECT_EQ(value(cgroup_throttled_seconds, {job}), 0.25);
  EXPECT_EQ(value(cgroup_memory_events, {job, "oom_kill"}), 3);
  EXPECT_EQ(value(cgroup_io_bytes, {job, "sda", "write"}), 200);
  EXPECT_EQ(value(cgroup_io_byte_limit, {job, "sda", "read"}), 1000);
  EXPECT_EQ(value(cgroup_io_byte_limit, {job, "sda", "write"}), std::nullopt);
  EXPECT_EQ(value(cgroup_io_operation_limit, {job, "sda", "write"}), 50);
  EXPECT_EQ(value(cgroup_pressure_seconds, {job, "cpu", "some"}), 3);
  EXPECT_THAT(error_of(read_cgroups(tree.root(), {"/nope"}, samples)), HasSubstr("no cgroup /nope"));
}

TEST_F(Host, CgroupV1NamesEachControllersOwnPath) {
  tree.write("proc/self/cgroup", "4:memory:/docker/abc\n3:cpu,cpuacct:/job\n2:blkio:/job\n0::/other\n");
  tree.write("sys/fs/cgroup/cpu,cpuacct/job", {{"cpu.cfs_quota_us", "50000"},
                                               {"cpu.cfs_period_us", "100000"},
                                               {"cpu.stat", "throttled_time 2000000000"},
                                               {"cpuacct.usage", "500000000"}});
  tree.write("sys/fs/cgroup/cpu,cpuacct", {{"cpu.cfs_quota_us", "-1"}, {"cpu.cfs_period_us", "100000"}});
  tree.write("sys/fs/cgroup/memory",
             {{"memory.limit_in_bytes", "9223372036854771712"}, {"memory.usage_in_bytes", "77"}});
  tree.write("sys/fs/cgroup/blkio/job",
             {{"blkio.throttle.io_service_bytes", "8:0 Read 5\n8:0 Write 6\n8:0 Total 11\nTotal 11"},
              {"blkio.throttle.read_bps_device", "8:0 1048576"}});
  ASSERT_TRUE(read_cgroups(tree.root(), {}, samples));
  EXPECT_EQ(value(cgroup_cpu_limit, {"/job"}), 0.5);
  EXPECT_EQ(value(cgroup_throttled_seconds, {"/job"}), 2);
  EXPECT_EQ(value(cgroup_cpu_seconds, {"/job"}), 0.5);
  EXPECT_EQ(value(cgroup_memory_used, {"/docker/abc"}), 77);
  EXPECT_EQ(count_of(samples, cgroup_memory_limit), 0);
  EXPECT_EQ(value(cgroup_io_bytes, {"/job", "8:0", "write"}), 6);
  EXPECT_EQ(value(cgroup_io_byte_limit, {"/job", "8:0", "read"}), 1048576);
}

TEST_F(Host, Rdma) {
  EXPECT_EQ(read(read_rdma).error().code, ENOENT);
  tree.write("sys/class/infiniband/mlx5_0/ports/1", {{"state", "4: ACTIVE"},
                                                     {"phys_state", "5: LinkUp"},
                                                     {"rate", "400 Gb/sec (4X NDR)"},
                                                     {"link_layer", "Ethernet"},
                                                     {"gid_attrs/ndevs/0", "eth4"},
                                                     {"counters/port_xmit_data", "250"},
                                                     {"counters/symbol_error", "3"},
                                                     {"counters/link_downed", "N/A (no PMA)"},
                                                     {"hw_counters/np_cnp_sent", "8"}});
  tree.write("sys/class/infiniband/mlx5_1/ports/1", {{"state", "1: DOWN"}, {"rate", "40 Gb/sec (4X QDR)"}});
  tree.write("sys/class/infiniband/efa_0/ports/1", {{"state", "4: ACTIVE"}, {"hw_counters/rx_bytes", "123"}});
  ASSERT_TRUE(read(read_rdma));
  EXPECT_EQ(value(rdma_port_info, {"mlx5_0", "1", "Ethernet", "ACTIVE", "LinkUp", "eth4", ""}), 1);
  EXPECT_EQ(value(rdma_port_rate, {"mlx5_0", "1"}), 50e9);
  EXPECT_EQ(value(rdma_port_bytes, {"mlx5_0", "1", "transmit"}), 1000);
  EXPECT_EQ(value(rdma_port_errors, {"mlx5_0", "1", "symbol_error"}), 3);
  EXPECT_EQ(count_of(samples, rdma_port_errors), 1);
  EXPECT_EQ(value(rdma_port_congestion, {"mlx5_0", "1", "np_cnp_sent"}), 8);
  EXPECT_EQ(value(rdma_port_active, {"mlx5_1", "1"}), 0);
  EXPECT_EQ(value(rdma_port_rate, {"mlx5_1", "1"}), std::nullopt);
  EXPECT_EQ(value(rdma_port_bytes, {"efa_0", "1", "receive"}), 123);
}

TEST(KeptFiles, AKernelFileIsFreshAtEachRead) {
  // This file counts the thread's own reads.
  const Folder thread("/proc/thread-self");
  if (!thread.exists("io")) {
    GTEST_SKIP() << "the kernel does not count I/O by task";
  }
  const auto before = find_number(kept_text(thread, "io"), "syscr");
  ASSERT_TRUE(before);
  EXPECT_GT(find_number(kept_text(thread, "io"), "syscr"), before);
}

TEST(KeptFiles, AnOrdinaryFileIsOpenedAnew) {
  const TempTree tree;
  tree.write("value", "1");
  EXPECT_EQ(kept_number(tree.root(), "value"), 1);
  ASSERT_TRUE(replace_file(tree.root().path("value"), "2", 0600));
  EXPECT_EQ(kept_number(tree.root(), "value"), 2);
  EXPECT_EQ(read_kept(tree.root(), "missing").error().code, ENOENT);
}

}  // namespace
}  // namespace gpusleuth
