// The counters CSV, the YAML file, and the values of flags.

#include <set>

#include "formats/settings/exporter_config.hpp"
#include "formats/settings/option_values.hpp"
#include "model/readings/device_selector.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

using namespace std::string_literals;

std::string csv_error(std::string_view text) { return error_of(parse_counters_csv(text, "c.csv")); }

TEST(CountersCsv, KeepsNameTypeAndHelpAsWritten) {
  const auto list = parse_counters_csv(
                        "# a, comment\n\nDCGM_FI_DEV_DEC_UTIL ,  counter, My help.\n"
                        "dcgm_gpu_temp, gauge, \"Hot, \"\"very\"\"\"\nDCGM_FI_DEV_SERIAL, label, Serial\n",
                        "c.csv")
                        .value();
  ASSERT_EQ(list.counters.size(), 3);
  EXPECT_EQ(list.counters[0].type, MetricType::counter);
  EXPECT_EQ(list.counters[0].help, "My help.");
  EXPECT_EQ(list.counters[1].name, "dcgm_gpu_temp");
  EXPECT_EQ(std::get<Field>(list.counters[1].source), Field::gpu_temp);
  EXPECT_EQ(list.counters[1].help, "Hot, \"very\"");
  EXPECT_EQ(std::get<Attribute>(list.counters[2].source), Attribute::serial);
  EXPECT_TRUE(list.notices.empty());
}

TEST(CountersCsv, ReadsWhatEditorsAndSpreadsheetsSave) {
  const std::string clean = "DCGM_FI_DEV_GPU_TEMP, gauge, Heat\n";
  std::string utf16 = "\xFF\xFE";
  for (const char c : clean) {
    utf16 += {c, '\0'};
  }
  for (const std::string& text :
       {"\xEF\xBB\xBF" + clean, utf16, "DCGM_FI_DEV_GPU_TEMP, gauge, Heat\r\n\r\n"s,
        "# x\rDCGM_FI_DEV_GPU_TEMP,gauge,Heat\r"s, "DCGM_FI_DEV_GPU_TEMP;gauge;Heat;;\n;;\n"s,
        "DCGM_FI_DEV_GPU_TEMP\tgauge\tHeat"s, "DCGM_FI_DEV_GPU_TEMP\t,\tgauge,\tHeat"s,
        "\"DCGM_FI_DEV_GPU_TEMP\",\"Gauge\",\"Heat\""s, "DCGM_FI_DEV_GPU_TEMP,\xC2\xA0gauge, Heat"s,
        "```csv\nsep=,\n" + clean + "```\n", "Field,Type,Help\n  # indented\n" + clean}) {
    const auto list = parse_counters_csv(text, "c.csv");
    ASSERT_TRUE(list) << error_of(list);
    EXPECT_EQ(list->counters, parse_counters_csv(clean, "c.csv")->counters) << text;
  }
}

TEST(CountersCsv, AnErrorNamesFileLineAndCause) {
  EXPECT_EQ(csv_error("\nDCGM_FI_DEV_GPU_TEMPP, gauge, x"),
            "c.csv:2: unknown field 'DCGM_FI_DEV_GPU_TEMPP'; did you mean DCGM_FI_DEV_GPU_TEMP?");
  EXPECT_THAT(csv_error("DCGM_FI_DEV_GPU_TEMP, gage, x"), HasSubstr("c.csv:1: unknown type 'gage'"));
  EXPECT_THAT(csv_error("DCGM_FI_DEV_GPU_TEMP, gauge"), HasSubstr("c.csv:1: expected 3 columns"));
  EXPECT_THAT(csv_error("DCGM_FI_DEV_GPU_TEMP, gauge, a, b"), HasSubstr("double quotes"));
  EXPECT_THAT(csv_error("DCGM_FI_DEV_GPU_TEMP, gauge, \"a"), HasSubstr("not closed"));
  EXPECT_THAT(csv_error("DCGM_EXP_P2P_STATUS, label, a"), HasSubstr("cannot be a label"));
  EXPECT_EQ(csv_error("# nothing\n"), "c.csv: lists no field");
}

TEST(CountersCsv, ASlipInANameThatWeReadIsNotTakenForAnUnreadField) {
  EXPECT_THAT(csv_error("DCGM_FI_DEV_NVLINK_BANDWITH_TOTAL, gauge, x"),
              HasSubstr("did you mean DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL?"));
  EXPECT_THAT(csv_error("DCGM_FI_DEV_NVLINK_\"; x, gauge, x"), HasSubstr("c.csv:1"));
}

TEST(CountersCsv, RowsThatCannotBeHonouredGetANotice) {
  const auto list = parse_counters_csv(
                        "DCGM_FI_DEV_NVLINK_BANDWIDTH_L0, counter, a\nDCGM_FI_DEV_FB_USED, summary, b\n"
                        "DCGM_FI_DEV_FB_USED, gauge, c\nDCGM_FI_DRIVER_VERSION, gauge, d",
                        "c.csv")
                        .value();
  EXPECT_EQ(list.counters.size(), 2);
  EXPECT_THAT(list.notices,
              testing::ElementsAre(HasSubstr("c.csv:1: DCGM_FI_DEV_NVLINK_BANDWIDTH_L0 is skipped"),
                                   HasSubstr("as a gauge"), HasSubstr("listed again"), HasSubstr("as a label")));
}

TEST(Counters, NewNamesConvertTheirUnits) {
  const auto convert = [](std::string_view name, double reading) {
    return find_counter(name).value()->convert(reading);
  };
  EXPECT_EQ(convert("DCGM_FI_DEV_FB_USED", 1421.75), 1421);
  EXPECT_EQ(convert("DCGM_FI_DEV_FB_USED_BYTES", 1421.75), 1490812928);
  EXPECT_EQ(convert("DCGM_FI_DEV_SM_CLOCK_HERTZ", 1980), 1.98e9);
  EXPECT_EQ(convert("DCGM_FI_DEV_GPU_UTIL_RATIO", 87), 0.87);
  EXPECT_EQ(convert("DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL", 1500), 1.5);
  EXPECT_EQ(convert("DCGM_FI_DEV_GPU_LIMIT_THROTTLE_SECONDS_TOTAL", 2.5e9), 2.5);
  EXPECT_EQ(convert("DCGM_FI_DEV_NVLINK_THROUGHPUT_BYTES_PER_SECOND", 2), 2048000);
  EXPECT_EQ(std::get<Field>(find_counter("DCGM_FI_DEV_ECC_DBE_AGG").value()->source), Field::ecc_dbe_aggregate);
}

TEST(Counters, EveryNameInTheCataloguesIsUnique) {
  std::set<std::string_view> names;
  int previous_id = 0;
  for (const FieldInfo& field : kFields) {
    EXPECT_TRUE(names.insert(field.name).second) << field.name;
    EXPECT_GT(field.id, std::exchange(previous_id, field.id));
  }
  for (const MetricInfo& metric : kMetrics) {
    EXPECT_TRUE(names.insert(metric.name).second) << metric.name;
    EXPECT_EQ(metric.type == MetricType::counter, lower_case(metric.name).ends_with("_total")) << metric.name;
    EXPECT_THAT(split(metric.labels, ','), Not(testing::Contains(testing::AnyOf("job", "instance"))));
  }
}

TEST(Counters, TopicsAndIds) {
  const std::array dialects{Dialect::classic};
  std::set<std::string> names;
  const auto counters = counters_for_topics("memory, Utilisation,1002,DCGM_FI_DEV_PSTATE", dialects).value();
  for (const Counter& counter : counters) {
    names.insert(counter.name);
  }
  EXPECT_THAT(names, testing::IsSupersetOf({"DCGM_FI_DEV_FB_TOTAL", "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_SM_ACTIVE",
                                            "DCGM_FI_DEV_PSTATE"}));
  EXPECT_FALSE(names.contains("DCGM_FI_DEV_GPU_TEMP"));
  EXPECT_THAT(error_of(counters_for_topics("memory,fans", dialects)), HasSubstr("'fans' is not a field or one of"));
}

TEST(ExporterConfig, ReadsBothVersions) {
  auto one = parse_exporter_config(
                 "version: 1\nmetrics:\n  fields:\n    - name: DCGM_FI_DEV_GPU_TEMP\n      prometheusType: gauge\n"
                 "      help: Heat\ncollection:\n  interval: 2s\n  watchGroups: []\n",
                 "c.yaml")
                 .value();
  EXPECT_EQ(one.fields.counters.at(0).help, "Heat");
  EXPECT_EQ(one.options["collect-interval"].origin, "c.yaml:8: collection.interval");
  EXPECT_THAT(one.fields.notices, testing::ElementsAre(HasSubstr("c.yaml:9: collection.watchGroups has no effect")));
  auto two =
      parse_exporter_config(
          "version: 2\nmetrics:\n  - file: a.csv\n    enrichment: {kubernetes: auto, hpc_jobs: false}\n"
          "outputs: {prometheus: {listen: ':9500'}}\nsources: {kubernetes: {pod_labels: {allow: ['^a{1,3}', team]}}}",
          "c.yaml")
          .value();
  EXPECT_EQ(two.options["collectors"].text, "a.csv");
  EXPECT_EQ(two.options["kubernetes"].text, "auto");
  EXPECT_EQ(two.options["kubernetes-pod-label-allowlist-regex"].text, "^a{1,3}\nteam\n");
  EXPECT_EQ(two.options["address"].text, ":9500");
}

TEST(ExporterConfig, AnErrorNamesFileLineAndCause) {
  const auto error = [](std::string_view text) { return error_of(parse_exporter_config(text, "c.yaml")); };
  EXPECT_EQ(error("version: 1\ncollection:\n  intervall: 1s\n"),
            "c.yaml:3: unknown key 'collection.intervall'; did you mean collection.interval?");
  EXPECT_THAT(error("version: 1\nmetrics: [\n"), HasSubstr("not valid YAML"));
  EXPECT_EQ(error("version: 1\rcollection:\r  interval: 1s\r"), "no error");
  EXPECT_THAT(error("version: 3"), HasSubstr("'version: 1'"));
  EXPECT_THAT(error(""), HasSubstr("c.yaml:1"));
  EXPECT_THAT(error("version: 1\nversion: 1"), HasSubstr("c.yaml:2: version is set twice"));
  EXPECT_THAT(error("version: 1\nmetrics:\n  fields:\n  - {name: NOPE, prometheusType: gauge}"),
              HasSubstr("c.yaml:4: unknown field 'NOPE'"));
}

TEST(OptionValues, Durations) {
  EXPECT_EQ(parse_duration("1500", 1ms).value(), 1500ms);
  EXPECT_EQ(parse_duration("1m30s", 1ms).value(), 90s);
  EXPECT_EQ(parse_duration("0.5s", 1ms).value(), 500ms);
  for (const char* bad : {"", "0", "-5", "5x", "s", "1e99", "nan", "1,5s"}) {
    EXPECT_FALSE(parse_duration(bad, 1ms)) << bad;
  }
}

TEST(OptionValues, Addresses) {
  EXPECT_EQ(parse_host_port(":9400").value(), (HostPort{"", 9400}));
  EXPECT_EQ(parse_host_port("[::1]:80").value(), (HostPort{"::1", 80}));
  for (const char* bad : {"9400", "host", "host:99999", "::1:80", "http://host:80"}) {
    EXPECT_FALSE(parse_host_port(bad)) << bad;
  }
}

TEST(DeviceSelector, ChoosesGpusAndInstances) {
  std::vector gpus{make_gpu(0), make_gpu(1), make_gpu(2)};
  gpus[1].instances = {{.id = 5, .entity = 7}, {.id = 9, .entity = 8}};
  const auto shown = [&](std::string_view text) {
    const DeviceSelector selector = DeviceSelector::parse(text).value();
    std::string list;
    for (const Gpu& gpu : gpus) {
      list += selector.shows_whole(gpu) ? fmt::format("{} ", *gpu.index) : "";
      for (const GpuInstance& instance : gpu.instances) {
        list += selector.shows(gpu, instance) ? fmt::format("{}/{} ", *gpu.index, instance.id) : "";
      }
    }
    return list;
  };
  EXPECT_EQ(shown("f"), "0 1/5 1/9 2 ");
  EXPECT_EQ(shown("g"), "0 1 2 ");
  EXPECT_EQ(shown("g:1-2"), "1 2 ");
  EXPECT_EQ(shown("i:8"), "1/9 ");
  EXPECT_EQ(shown("g:0+i"), "0 1/5 1/9 ");
  EXPECT_EQ(shown("0, 1"), "0 1/5 1/9 ");
  for (const char* bad : {"", "x", "f:0", "g:", "g:2-1", "g+g", "gpu", "g:0-99999999"}) {
    EXPECT_FALSE(DeviceSelector::parse(bad)) << bad;
  }
  EXPECT_THAT(error_of(DeviceSelector::parse("g:3")->check(gpus)), HasSubstr("GPU 3"));
  EXPECT_THAT(error_of(DeviceSelector::parse("i:5")->check(gpus)), HasSubstr("instance 5"));
}

}  // namespace
}  // namespace gpusleuth
