#include "formats/metrics/dcgmi.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

// The short names by which dcgmi heads its columns.
constexpr auto kTags = std::to_array<std::pair<std::string_view, Field>>({
    {"MNNUM", Field::minor_number},
    {"GRACT", Field::graphics_active},
    {"SMACT", Field::sm_active},
    {"SMOCC", Field::sm_occupancy},
    {"TENSO", Field::tensor_active},
    {"DRAMA", Field::dram_active},
    {"FP64A", Field::fp64_active},
    {"FP32A", Field::fp32_active},
    {"FP16A", Field::fp16_active},
    {"PCITX", Field::pcie_tx_bytes},
    {"PCIRX", Field::pcie_rx_bytes},
    {"NVLTX", Field::nvlink_tx_bytes},
    {"NVLRX", Field::nvlink_rx_bytes},
    {"GPUTL", Field::gpu_util},
    {"MCUTL", Field::memory_util},
    {"POWER", Field::power},
    {"POWINST", Field::power_instant},
    {"PMLMT", Field::power_limit},
    {"EPLMT", Field::power_limit_enforced},
    {"TOTEC", Field::energy},
    {"TMPTR", Field::gpu_temp},
    {"MMTMP", Field::memory_temp},
    {"SMCLK", Field::sm_clock},
    {"SMMAX", Field::max_sm_clock},
    {"MMCLK", Field::memory_clock},
    {"DVCCTR", Field::clock_events},
    {"TVIOL", Field::thermal_violation},
    {"FBUSD", Field::fb_used},
    {"FBFRE", Field::fb_free},
    {"FBTTL", Field::fb_total},
    {"TXTPT", Field::pcie_tx_throughput},
    {"RXTPT", Field::pcie_rx_throughput},
    {"PCILG", Field::pcie_gen},
    {"PCILW", Field::pcie_width},
    {"XIDER", Field::last_xid},
    {"GGMOT", Field::gpu_max_temp},
    {"GMMOT", Field::memory_max_temp},
    {"SDTMP", Field::slowdown_temp},
    {"PSTAT", Field::pstate},
    {"PCIMG", Field::pcie_max_gen},
    {"PCIMW", Field::pcie_max_width},
    {"EDVTL", Field::ecc_dbe_volatile},
    {"RPSBE", Field::retired_sbe},
    {"RPDBE", Field::retired_dbe},
    {"RPPEN", Field::retired_pending},
    {"RRF", Field::remap_failed},
    {"RRP", Field::remap_pending},
    {"RPCTR", Field::pcie_replays},
    {"NFELT", Field::nvlink_flit_crc_errors},
    {"NDELT", Field::nvlink_data_crc_errors},
    {"NRELT", Field::nvlink_replay_errors},
    {"NRCLT", Field::nvlink_recovery_errors},
    {"NLCRC", Field::nvlink_dl_crc_errors},
    {"NLREC", Field::nvlink_dl_recoveries},
    {"NLREP", Field::nvlink_dl_replays},
    {"NLRCVE", Field::nvlink_rx_errors},
    {"NLLLIE", Field::nvlink_integrity_errors},
    {"NLLR", Field::nvlink_recoveries},
});

}  // namespace

std::optional<DmonRow> DmonParser::feed(std::string_view line) {
  if (trim(line).starts_with('#')) {
    columns_.clear();
    for (const std::string_view word : split_words(cut(line, "Entity").second)) {
      const auto* tag = std::ranges::find(kTags, word, [](const auto& pair) { return pair.first; });
      std::optional<Field>& column = columns_.emplace_back();
      if (tag != kTags.end()) {
        column = tag->second;
      }
    }
    return std::nullopt;
  }
  const auto words = split_words(line);
  if (columns_.empty() || words.size() != columns_.size() + 2 || (words[0] != "GPU" && words[0] != "GPU-I")) {
    return std::nullopt;
  }
  const auto entity = parse_number<unsigned>(words[1]);
  if (!entity) {
    return std::nullopt;
  }
  DmonRow row{words[0] == "GPU-I", *entity};
  for (size_t i = 0; i < columns_.size(); ++i) {
    const auto value = parse_number<double>(words[i + 2]);
    if (const auto field = columns_[i]; field && value && *value >= 0 && !is_dcgm_blank(*value)) {
      row.readings.set(*field, value);
    }
  }
  return row;
}

std::optional<DcgmInstance> parse_dcgm_instance(std::string_view line) {
  const auto [name, description] = cut(cut(line, " I ").second, "|");
  const auto gpu = parse_number<unsigned>(cut(name, "/").first);
  const auto instance = parse_number<unsigned>(cut(name, "/").second);
  const auto entity = parse_number<unsigned>(cut(cut(description, "GPU Instance (EntityID:").second, ")").first);
  if (!gpu || !instance || !entity) {
    return std::nullopt;
  }
  return DcgmInstance{*gpu, *instance, *entity};
}

}  // namespace gpusleuth
