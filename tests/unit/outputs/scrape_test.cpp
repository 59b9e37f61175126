#include "outputs/metrics/scrape.hpp"

#include <libdeflate.h>

#include "outputs/metrics/exposition.hpp"
#include "server/routes.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

class Scrape : public testing::Test {
 protected:
  Scrape() {
    gpu().readings.set(Field::power, 312.45);
    gpu().readings.set(Field::fb_used, 100.5);
    gpu().readings.set(Field::gpu_util, 87);
  }

  Gpu& gpu() { return frame.gpus[0]; }

  std::string render(std::string_view dialects = "classic") {
    settings.dialects = parse_dialects(dialects).value();
    settings.counters = default_counters(settings.dialects);
    return render_scrape(frame, settings);
  }

  std::vector<std::string> lines_of(const std::string& name) {
    std::vector<std::string> lines;
    const std::string text = render();
    for (const std::string_view line : split_lines(text)) {
      if (line.starts_with(name + "{")) {
        lines.emplace_back(line);
      }
    }
    return lines;
  }

  Frame frame{.gpus = {make_gpu(0)}};
  ScrapeSettings settings{.hostname = "n1"};
};

TEST_F(Scrape, ClassicLinesAreDcgmExporters) {
  const std::string labels =
      R"({gpu="0",UUID="GPU-0",pci_bus_id="00000000:10:00.0",device="nvidia0",modelName="Fake H100",)"
      R"(Hostname="n1",DCGM_FI_DRIVER_VERSION="580.1"})";
  const std::string text = render();
  EXPECT_TRUE(
      text.starts_with("# HELP DCGM_FI_DEV_POWER_USAGE Power drawn (W).\n# TYPE DCGM_FI_DEV_POWER_USAGE gauge\n"
                       "DCGM_FI_DEV_POWER_USAGE" +
                       labels + " 312.450000\n"))
      << text;
  EXPECT_THAT(text, HasSubstr("DCGM_FI_DEV_FB_USED" + labels + " 100\n"));
  EXPECT_THAT(text, Not(HasSubstr("GPU_TEMP")));
}

TEST_F(Scrape, NewerDialectsSortByNameAndRename) {
  const std::string v483 = render("4.8.3");
  EXPECT_TRUE(v483.starts_with("# HELP DCGM_FI_DEV_FB_USED "));
  EXPECT_THAT(v483, HasSubstr("hostname=\"n1\",DCGM_FI_DRIVER_VERSION=\"580.1\"} 312.45\n"));
  EXPECT_THAT(v483, Not(HasSubstr("Hostname")));
  EXPECT_THAT(render("4.9"), HasSubstr("DCGM_FI_SYSTEM_DRIVER_VERSION=\"580.1\"} 0.87\n"));
}

TEST_F(Scrape, SeveralDialectsNeverDoubleASeries) {
  const std::string text = render("4.9,classic,4.8.3");
  EXPECT_THAT(text, HasSubstr(R"(Hostname="n1",hostname="n1")"));
  EXPECT_THAT(text, HasSubstr("DCGM_FI_DEV_FB_USED_BYTES{"));
  EXPECT_EQ(text.find("DCGM_FI_DEV_FB_USED{"), text.rfind("DCGM_FI_DEV_FB_USED{"));
}

TEST_F(Scrape, LabelFlags) {
  settings = {.old_namespace = true, .dashes_in_model_name = true};
  EXPECT_THAT(
      render(),
      HasSubstr(R"({gpu="0",uuid="GPU-0",pci_bus_id="00000000:10:00.0",device="nvidia0",modelName="Fake-H100",DCGM)"));
}

TEST_F(Scrape, AnyBytesStayText) {
  gpu().identity[Attribute::model] = "a\"} 1\nevil\\ \xFF \xC3\xA9";
  EXPECT_THAT(render(), HasSubstr("modelName=\"a\\\"} 1\\nevil\\\\ \xEF\xBF\xBD \xC3\xA9\""));
}

TEST_F(Scrape, MigInstancesRepeatPowerButNeverTheParentsLoad) {
  gpu().instances = {{.id = 7, .profile = "1g.5gb"}, {.id = 8, .profile = "1g.5gb"}};
  gpu().instances[0].readings.set(Field::fb_used, 3);
  EXPECT_EQ(lines_of("DCGM_FI_DEV_POWER_USAGE").size(), 2);
  EXPECT_THAT(lines_of("DCGM_FI_DEV_GPU_UTIL"), testing::IsEmpty());
  EXPECT_THAT(lines_of("DCGM_FI_DEV_FB_USED"),
              testing::ElementsAre(HasSubstr(R"(GPU_I_PROFILE="1g.5gb",GPU_I_ID="7",Hostname)")));
}

TEST_F(Scrape, AmdPartitionsCountPowerOnce) {
  gpu().identity.vendor = Vendor::amd;
  gpu().instances = {{.id = 0, .profile = "dpx"}, {.id = 1, .profile = "dpx"}};
  gpu().instances[0].readings.set(Field::gpu_util, 1);
  gpu().instances[1].readings.set(Field::gpu_util, 2);
  EXPECT_THAT(lines_of("DCGM_FI_DEV_POWER_USAGE"), testing::ElementsAre(Not(HasSubstr("GPU_I_ID"))));
  EXPECT_THAT(lines_of("DCGM_FI_DEV_GPU_UTIL"),
              testing::ElementsAre(HasSubstr("GPU_I_ID=\"0\""), HasSubstr("GPU_I_ID=\"1\"")));
}

TEST_F(Scrape, ADownGpuShowsItsReasonAndLastXidAndAnUnknownOneNeither) {
  gpu().readings = {};
  gpu().readings.set(Field::last_xid, 79);
  gpu().state = GpuState::lost;
  EXPECT_THAT(lines_of("gpusleuth_gpu_up"), testing::ElementsAre(testing::EndsWith(" 0")));
  EXPECT_THAT(render(), HasSubstr("reason=\"lost\"} 1"));
  EXPECT_THAT(render(), HasSubstr(R"(err_code="79",err_msg="GPU has fallen off the bus"} 79)"));
  gpu().state = GpuState::unknown;
  EXPECT_THAT(lines_of("gpusleuth_gpu_up"), testing::IsEmpty());
}

TEST_F(Scrape, ShowsTheLargestProcessesAndCountsAll) {
  gpu().processes.emplace();
  for (uint32_t pid = 1; pid <= 100; ++pid) {
    gpu().processes->push_back({.pid = pid, .memory_bytes = pid});
  }
  EXPECT_EQ(lines_of("gpusleuth_gpu_process_memory_bytes").size(), 64);
  EXPECT_THAT(render(), HasSubstr("pid=\"100\"} 100\n"));
  EXPECT_THAT(lines_of("gpusleuth_gpu_processes"), testing::ElementsAre(testing::EndsWith(" 100")));
}

std::string gunzip(const std::string& bytes) {
  std::string text(1000, '\0');
  size_t size = 0;
  libdeflate_decompressor* decompressor = libdeflate_alloc_decompressor();
  libdeflate_gzip_decompress(decompressor, bytes.data(), bytes.size(), text.data(), text.size(), &size);
  libdeflate_free_decompressor(decompressor);
  return text.substr(0, size);
}

TEST(Routes, CompressesTheNewestScrapeOnRequest) {
  Routes routes;
  for (const char* scrape : {"first 1\n", "second 2\n"}) {
    routes.publish(scrape);
    EXPECT_EQ(gunzip(*routes.answer({"GET", "/metrics?x=1", "br, GZIP;q=0.5"}).body), scrape);
    EXPECT_EQ(*routes.answer({"GET", "/metrics", "gzip;q=0"}).body, scrape);
  }
  EXPECT_EQ(routes.answer({"POST", "/metrics", ""}).status, 405);
  EXPECT_EQ(routes.answer({"GET", "/metrics/x", ""}).status, 404);
}

TEST(Exposition, PassesNoControlCharacter) {
  std::string labels;
  exposition::append_label(labels, "job", "a\x1b[2J\xc2\x9b[2J\x7f\n\xc3\xa9");
  EXPECT_EQ(labels, "job=\"a [2J?[2J?\\n\xc3\xa9\",");
}

}  // namespace
}  // namespace gpusleuth
