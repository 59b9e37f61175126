#include "outputs/analysis/profile_phrases.hpp"

#include <set>

#include "base/strings/unicode.hpp"
#include "base/text.hpp"

namespace gpusleuth {
namespace {

using Shares = ProfileSummary::Shares;

struct ShareName {
  double Shares::* member;
  std::string_view key;
  std::string_view words;
};

constexpr auto kShareNames = std::to_array<ShareName>({{&Shares::compute, "compute_share", "computing"},
                                                       {&Shares::comm, "comm_share", "collectives alone"},
                                                       {&Shares::copy, "copy_share", "copies alone"},
                                                       {&Shares::idle, "idle_share", "idle"}});

std::string share_and_name(double share, std::string_view name) { return fmt::format("{:.0f}% {}", 100 * share, name); }

// Without its line, which an edit between two traces may have moved.
std::string location_of_loss(const ProfileSummary::Loss& loss) {
  if (!loss.location) {
    return std::string(info(loss.id).name);
  }
  return fmt::format("{} at {}", info(loss.id).name,
                     CodeLocation{loss.location->file, 0, loss.location->function}.to_text());
}

// Sampled stacks know the line, so there the loss is named with it.
std::string describe_loss(const ProfileSummary& profile, const ProfileSummary::Loss& loss) {
  if (!profile.sampled || !loss.location) {
    return location_of_loss(loss);
  }
  CodeLocation place = *loss.location;
  place.file.erase(0, place.file.rfind('/') + 1);
  return fmt::format("{} at {}", info(loss.id).name, place.to_text());
}

double share_lost_at(const ProfileSummary& profile, const std::string& place) {
  double share = 0;
  for (const ProfileSummary::Loss& loss : profile.losses) {
    if (location_of_loss(loss) == place) {
      share += loss.share;
    }
  }
  return share;
}

bool names_places(const ProfileSummary* profile) {
  return profile != nullptr &&
         std::ranges::any_of(profile->losses, [](const auto& loss) { return loss.location.has_value(); });
}

}  // namespace

std::string scope_of(const ProfileSummary& profile) {
  std::string length = fmt::format("{:.0f} s", profile.seconds);
  if (profile.seconds < 10) {
    length = fmt::format("{:.0f} ms", 1000 * profile.seconds);
  }
  if (profile.gpus == 0) {
    return fmt::format("a trace of {} without a GPU", length);
  }
  return fmt::format("a trace of {}, {}, {}", length, counted(static_cast<double>(profile.gpus), "GPU"),
                     counted(static_cast<double>(profile.kernels), "kernel"));
}

Statements statements_on(const ProfileSummary& profile) {
  constexpr size_t kMostLosses = 5;
  constexpr double kSmallestSampledLoss = 0.03;
  std::vector<std::string> shares;
  for (const ShareName& name : kShareNames) {
    if (profile.shares) {
      shares.push_back(share_and_name((*profile.shares).*name.member, name.words));
    }
  }
  std::vector<std::string> classes;
  classes.reserve(profile.kernel_classes.size());
  for (const ProfileSummary::KernelClass& kind : profile.kernel_classes) {
    classes.push_back(share_and_name(kind.share, kind.name));
  }
  std::vector<std::string> losses;
  for (const auto& loss : std::span(profile.losses).first(std::min(profile.losses.size(), kMostLosses))) {
    if (!profile.sampled || loss.share >= kSmallestSampledLoss) {
      losses.push_back(share_and_name(loss.share, describe_loss(profile, loss)));
    }
  }
  std::string on_gpu = join(shares, ", ");
  if (profile.sampled && profile.shares) {
    on_gpu +=
        fmt::format(", in a timeline of {:.1f} s. The profiler makes gaps longer than they are.", profile.seconds);
  }
  std::string timeline;
  if (profile.sampled && profile.seconds > 0) {
    timeline = "One was captured. It is in the HTML report, and --perfetto FILE exports it.";
  }
  return {{"Timeline", timeline}, {"GPU", on_gpu}, {"Kernels", join(classes, ", ")}, {"Lost", join(losses, ", ")}};
}

std::vector<Change> changes_between(const ProfileSummary* before, const ProfileSummary* after) {
  constexpr double kSmallestLoss = 0.02;
  std::vector<Change> changes;
  for (const ShareName& name : kShareNames) {
    const auto share = [&](const ProfileSummary* profile) {
      if (profile != nullptr && profile->shares) {
        return (*profile->shares).*name.member;
      }
      return kUnknown;
    };
    if (is_known(share(before)) || is_known(share(after))) {
      changes.push_back(
          {std::string(name.key), fmt::format("GPU: {}", name.words), share(before), share(after), "share"});
    }
  }
  std::set<std::string> seen;
  for (const ProfileSummary* profile : {before, after}) {
    if (profile == nullptr) {
      continue;
    }
    for (const ProfileSummary::Loss& loss : profile->losses) {
      const std::string place = location_of_loss(loss);
      // A trace without stacks does not show that a place loses nothing.
      const auto share = [&](const ProfileSummary* one) {
        const bool is_comparable = one != nullptr && (one->seconds > 0 || one->sampled) &&
                                   (std::ranges::count(one->losses, loss.id, &ProfileSummary::Loss::id) == 0 ||
                                    names_places(one) == names_places(profile));
        if (is_comparable) {
          return share_lost_at(*one, place);
        }
        return kUnknown;
      };
      if (loss.share >= kSmallestLoss && seen.insert(place).second) {
        changes.push_back({place, printable(describe_loss(*profile, loss)), share(before), share(after), "share"});
      }
    }
  }
  return changes;
}

}  // namespace gpusleuth
