#pragma once

// The traits that say who pays for a GPU's time. These owners are its job's user, namespace, account and labels.

#include <vector>

#include "model/readings/series.hpp"

namespace gpusleuth {

// Maps a trait's key, such as "user", to its value.
using OwnerTraits = std::map<std::string, std::string>;

// Returns the trait key for a pod label: "label_app_kubernetes_io_name" for "app.kubernetes.io/name". Every input
// format can spell that form.
std::string label_trait(std::string_view label);

// Whether costs can be grouped by the trait with this key.
bool is_owner_trait(std::string_view key);

// Gives a GPU the traits of its jobs, which are keyed by their workloads. Where the jobs differ in a trait, it lists
// one value for each job, as in "vision + speech + vision". Empty values are left out.
void set_owner_traits(Entity& gpu, const std::map<std::string, OwnerTraits>& jobs);

// Returns the owners, by the trait `key`, among whom the GPU's time is split evenly. There is at least one, and an
// empty name stands for an unknown owner. The views point into `gpu`.
std::vector<std::string_view> owners_of(const Entity& gpu, const std::string& key);

// Returns what reports call that kind of owner: "user", "account", or "team" for the trait "label_team". The view
// points into `key`.
std::string_view owner_kind_name(std::string_view key);

}  // namespace gpusleuth
