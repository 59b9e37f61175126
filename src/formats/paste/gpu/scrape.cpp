// A scrape of dcgm-exporter, in any dialect, or of our own agent.

#include <algorithm>

#include "base/text.hpp"
#include "formats/metrics/dcgmi.hpp"
#include "formats/metrics/prometheus_text.hpp"
#include "formats/paste/parser_factories.hpp"
#include "model/hardware/gpu_models.hpp"
#include "model/hardware/xid.hpp"
#include "model/readings/counter.hpp"
#include "model/readings/gpu_readings.hpp"

namespace gpusleuth::paste {
namespace {

class ScrapeParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    const std::string_view text = line.text;
    if (text.starts_with("# HELP ") || text.starts_with("# TYPE ")) {
      return Recognition::possible;
    }
    const bool own = text.starts_with("gpusleuth_");
    if (!(own || text.starts_with("DCGM_") || text.starts_with("dcgm_")) || !read_sample(text, sample_)) {
      return Recognition::none;
    }
    const std::string named_host = sample_.labels.first_of("Hostname hostname");
    if (!named_host.empty()) {
      host_ = named_host;
    }
    format_ = own ? "gpusleuth-scrape" : "dcgm-exporter";
    if (own) {
      read_own(sample_.name, sample_.labels, sample_.value, line);
    } else {
      read_field(sample_.name, sample_.labels, sample_.value, line);
    }
    return Recognition::certain;
  }

  void finish() override {
    for (auto& [host, events] : events_) {
      // Our own counter has every Xid and the gauge only the last, so the gauge counts only without the counter.
      const bool counted = std::ranges::any_of(events, [](const RepeatedEvent& e) { return e.variant != kGauge; });
      std::erase_if(events, [&](const RepeatedEvent& event) {
        return (counted && event.variant == kGauge) || (event.last.time && event.last.time < section().file().since);
      });
      for (RepeatedEvent& event : events) {
        event.variant.clear();
      }
      if (agent_judges_) {
        std::erase_if(events, [&](RepeatedEvent& event) { return !agrees_with_agent(event); });
      }
      section().facts(format_, host).add(events);
    }
  }

 private:
  // Until finish(), the variant of an Xid that comes from dcgm-exporter's series.
  static constexpr std::string_view kGauge = "gauge";

  struct AgentFinding {
    std::string id;
    std::string code;
    std::string severity;
    std::optional<PciAddress> pci;
  };

  // The agent has read the kernel's lines, and knows which events are over and which were not fatal. Returns whether it
  // still has a finding for the event, and gives the event the variant that leads to the same severity.
  bool agrees_with_agent(RepeatedEvent& event) const {
    const bool coded = event.kind == EventKind::xid || event.kind == EventKind::sxid;
    std::string code;
    if (coded) {
      code = std::to_string(event.code);
    }
    const auto is_about_it = [&](const AgentFinding& finding) {
      return finding.code == code && (!finding.pci || !event.pci || finding.pci->slot() == event.pci->slot()) &&
             (event.detail != "hang" || finding.id == info(FindingId::gpu_hang).name);
    };
    const auto found = std::ranges::find_if(findings_, is_about_it);
    if (found != findings_.end()) {
      event.variant = variant_judged_as(event, found->severity);
    }
    return found != findings_.end();
  }

  // What the event's line must have said, for the agent to give it this severity.
  static std::string_view variant_judged_as(const RepeatedEvent& event, std::string_view severity) {
    const bool is_critical = severity == name_of(Severity::critical);
    if (event.detail == "hang") {
      if (is_critical) {
        return "";
      }
      return "recovered";
    }
    if (event.kind != EventKind::xid || !needs_log_line(event.code) || severity == name_of(Severity::warning)) {
      return "";
    }
    if (event.code == 154) {
      if (is_critical) {
        return "1";
      }
      return "0";
    }
    if (is_critical) {
      return xid_variants::kFatal;
    }
    return xid_variants::kNonfatal;
  }

  GpuFacts& gpu(const SeriesLabels& labels, const Line& line) {
    GpuFacts named{.index = parse_number<unsigned>(labels.first_of("gpu")),
                   .pci = PciAddress::parse(labels.first_of("pci_bus_id")),
                   .uuid = labels.first_of("UUID uuid"),
                   .model = labels.first_of("modelName model model_name")};
    const bool is_nvidia = (named.uuid.empty() || named.uuid.starts_with("GPU-")) && !is_amd_model(named.model);
    named.vendor = is_nvidia ? Vendor::nvidia : Vendor::amd;
    Facts& facts = section().facts(format_, host_);
    if (const GpuFacts* known = facts.gpu_at(named.pci)) {
      named.vendor = known->vendor;
    }
    GpuFacts& known = facts.add(std::move(named));
    if (!known.listed && known.index) {
      known.listed = line.evidence();
    }
    return known;
  }

  void read_field(std::string_view name, const SeriesLabels& labels, double value, const Line& line) {
    const auto counter = counter_named(name);
    const Field* field = nullptr;
    if (counter) {
      field = std::get_if<Field>(&counter->source);
    }
    if (const auto code = parse_number<unsigned>(labels.first_of("xid"));
        code > 0U && value > 0 && name.starts_with("DCGM_EXP_XID_ERRORS")) {
      const GpuFacts& known = gpu(labels, line);
      add_event({EventKind::xid, known.pci, code.value_or(0), "", std::string(kGauge), value}, line.evidence()).gpu =
          known.index;
    }
    if (field == nullptr || !counter || labels.first_of("gpu").empty()) {
      return;
    }
    GpuFacts& known = gpu(labels, line);
    if (const std::string driver = labels.first_of("DCGM_FI_DRIVER_VERSION"); !driver.empty()) {
      section().facts(format_, host_).driver_version = {driver, line.evidence()};
    }
    const bool of_instance = !labels.first_of("GPU_I_ID").empty();
    if (of_instance) {
      known.set(Field::mig_mode, 1, line.evidence());
    }
    const Evidence from{std::string(line.source), line.number,
                        fmt::format("{}{{gpu=\"{}\"}} {}", name, labels.first_of("gpu"), value)};
    if (*field == Field::last_xid && value > 0 && value < 1000) {
      add_event({EventKind::xid, known.pci, static_cast<unsigned>(value), "", std::string(kGauge), 1}, from).gpu =
          known.index;
    } else if (!is_dcgm_blank(value) && !(of_instance && info(*field).is(FieldInfo::kPerInstance))) {
      add_reading_to_facts(known, *field, value / counter->multiplier * counter->divisor, from);
    }
  }

  void read_own(std::string_view name, const SeriesLabels& labels, double value, const Line& line) {
    const auto* metric = std::ranges::find(kMetrics, name, &MetricInfo::name);
    Facts& facts = section().facts(format_, host_);
    if (metric == kMetrics.end()) {
      return;
    }
    if (metric->metric == Metric::source_up && labels.first_of("source") == "kernel_log" && value == 1) {
      facts.kernel_log = line.evidence();
    }
    agent_judges_ = agent_judges_ || metric->metric == Metric::layer_status;
    if (constexpr size_t kMostFindings = 4096; metric->metric == Metric::finding && findings_.size() < kMostFindings) {
      findings_.push_back({labels.first_of("id"), labels.first_of("code"), labels.first_of("severity"),
                           PciAddress::parse(labels.first_of("subject"))});
    }
    if (!read_event(metric->metric, labels, value, line) && name.starts_with("gpusleuth_gpu_")) {
      std::vector<std::string> values;
      for (const std::string_view label : split(metric->labels, ',')) {
        values.push_back(labels.first_of(label));
      }
      add_sample_to_facts(gpu(labels, line), metric->metric, values, value, line.evidence());
    }
  }

  bool read_event(Metric metric, const SeriesLabels& labels, double value, const Line& line) {
    RepeatedEvent event{.pci = PciAddress::parse(labels.first_of("pci_bus_id")),
                        .code = parse_number<unsigned>(labels.first_of("code")).value_or(0),
                        .detail = labels.first_of("severity event"),
                        .count = value};
    if (metric == Metric::gpu_xid_last_time) {
      for (RepeatedEvent& known : events_[host_]) {
        if (known.kind == EventKind::xid && known.pci == event.pci && known.code == event.code) {
          known.last.time = value;
        }
      }
      return true;
    }
    if (metric == Metric::gpu_driver_events) {
      if (labels.first_of("driver") == "amdgpu") {
        event.kind = EventKind::amd_driver;
      } else {
        event.kind = EventKind::nvidia_driver;
      }
    } else if (metric == Metric::pcie_aer_errors) {
      event.kind = EventKind::aer;
    } else if (metric == Metric::nvswitch_sxid_errors) {
      event.kind = EventKind::sxid;
    } else if (metric != Metric::gpu_xid_errors) {
      return false;
    }
    if (value > 0) {
      add_event(std::move(event), line.evidence());
    }
    return true;
  }

  RepeatedEvent& add_event(RepeatedEvent event, const Evidence& from) {
    constexpr size_t kMostEvents = 4096;
    std::vector<RepeatedEvent>& events = events_[host_];
    events.resize(std::min(events.size(), kMostEvents));
    event.evidence = {from};
    return events.emplace_back(std::move(event));
  }

  std::vector<AgentFinding> findings_;
  bool agent_judges_ = false;  // the scrape is of an agent that publishes its findings
  ScrapedSample sample_;
  std::string host_;
  std::string_view format_;
  std::map<std::string, std::vector<RepeatedEvent>> events_;  // by host
};

}  // namespace

std::unique_ptr<Parser> make_scrape_parser(OutputSection& section) { return std::make_unique<ScrapeParser>(section); }

}  // namespace gpusleuth::paste
