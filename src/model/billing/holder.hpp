#pragma once

// The traits that say whom a GPU's time is billed to: its job's user, namespace, account and labels.

#include <vector>

#include "model/readings/series.hpp"

namespace gpusleuth {

using HolderTraits = std::map<std::string, std::string>;

// The trait of a label: "label_app_kubernetes_io_name" for "app.kubernetes.io/name". Every input can spell that form.
std::string label_trait(std::string_view label);

bool is_holder_trait(std::string_view key);

// Gives a GPU the traits of its jobs, which are keyed by their workloads. Where the jobs differ in a trait, it lists
// one value for each job, as in "vision + speech + vision". Empty values are left out.
void set_holder_traits(Entity& gpu, const std::map<std::string, HolderTraits>& jobs);

// Those among whom the GPU's time is split evenly, by that trait. There is at least one, and an empty name is a holder
// who is not known. The views point into the entity.
std::vector<std::string_view> holders_of(const Entity& gpu, const std::string& key);

// "user", "account", or "team" for the trait "label_team".
std::string_view holder_in_words(std::string_view key);

}  // namespace gpusleuth
