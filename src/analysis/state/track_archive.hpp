#pragma once

// How the members of tracks are saved. A value is saved under its signal's number, so a new signal needs no new
// version.

#include <cereal/types/bitset.hpp>
#include <cereal/types/list.hpp>

#include "analysis/state/state_archive.hpp"
#include "analysis/tracks/host_track.hpp"

namespace gpusleuth::analysis {

// Numbers are saved as a list of those that are known, each behind its number. This ends such a list.
inline constexpr uint16_t kEndOfList = 0xffff;

// The number under which each place of a Numbers or a SomeValues is saved, and back.
template <class Of>
struct Numbering {
  static uint16_t number_of(size_t place) { return static_cast<uint16_t>(place); }
  static size_t place_of(uint16_t number) { return number; }
};

template <size_t size>
struct Numbering<Numbers<Signal, size>> {
  static uint16_t number_of(size_t place) { return static_cast<uint16_t>(kSignals.at(place).number); }
  static size_t place_of(uint16_t number) {
    const std::optional<Signal> signal = signal_numbered(number);
    if (signal) {
      return static_cast<size_t>(*signal);
    }
    return size;
  }
};

template <auto is_member>
struct Numbering<SomeValues<is_member>> {
  using Of = SomeValues<is_member>;
  static uint16_t number_of(size_t place) { return static_cast<uint16_t>(info(Of::kMembers.at(place)).number); }
  static size_t place_of(uint16_t number) {
    const std::optional<Signal> signal = signal_numbered(number);
    if (signal) {
      return Of::place_of(*signal);
    }
    return kCountOf<Of>;
  }
};

// Calls `load_entry` with the place of each entry that follows.
template <class Of>
void load_list(StateReader& archive, auto load_entry) {
  for (uint16_t number = 0; archive(number), number != kEndOfList;) {
    const size_t place = Numbering<Of>::place_of(number);
    StateReader::expect(place < kCountOf<Of>);
    load_entry(place);
  }
}

template <class Of>
void save_known(StateWriter& archive, const Of& numbers) {
  for (size_t at = 0; at < kCountOf<Of>; ++at) {
    if (is_known(numbers.begin()[at])) {
      archive(Numbering<Of>::number_of(at), numbers.begin()[at]);
    }
  }
  archive(kEndOfList);
}

template <class Of>
void load_known(StateReader& archive, Of& numbers) {
  load_list<Of>(archive, [&](size_t at) { archive(number_at(numbers, at)); });
}

template <class Of>
void save_weighted(StateWriter& archive, const auto& means) {
  const auto [values, weights] = means.parts();
  for (size_t at = 0; at < weights.size(); ++at) {
    if (weights[at] != 0) {
      archive(Numbering<Of>::number_of(at), values[at], weights[at]);
    }
  }
  archive(kEndOfList);
}

template <class Of>
void load_weighted(StateReader& archive, auto& means) {
  load_list<Of>(archive, [&](size_t at) { archive(std::get<0>(means.parts())[at], std::get<1>(means.parts())[at]); });
}

template <class Key, size_t size>
void save(StateWriter& archive, const Numbers<Key, size>& numbers) {
  save_known(archive, numbers);
}

template <class Key, size_t size>
void load(StateReader& archive, Numbers<Key, size>& numbers) {
  load_known(archive, numbers);
}

template <auto is_member>
void save(StateWriter& archive, const SomeValues<is_member>& values) {
  save_known(archive, values);
}

template <auto is_member>
void load(StateReader& archive, SomeValues<is_member>& values) {
  load_known(archive, values);
}

template <class Of>
void save(StateWriter& archive, const Means<Of>& means) {
  save_weighted<Of>(archive, means);
}

template <class Of>
void load(StateReader& archive, Means<Of>& means) {
  load_weighted<Of>(archive, means);
}

template <class Key, size_t size, size_t all>
void save(StateWriter& archive, const CompactMeans<Key, size, all>& means) {
  save_weighted<Numbers<Key, size>>(archive, means);
}

template <class Key, size_t size, size_t all>
void load(StateReader& archive, CompactMeans<Key, size, all>& means) {
  load_weighted<Numbers<Key, size>>(archive, means);
}

// The leaf is saved too, since TimeBreakdown::rename() can give a path another leaf than its answers lead to.
inline void save(StateWriter& archive, const TreePath& path) { archive(path.answers, std::string(path.leaf->name)); }

inline void load(StateReader& archive, TreePath& path) {
  std::string answers;
  std::string leaf;
  archive(answers, leaf);
  path = {restore_path(answers, archive.version).value_or(TreePath()).answers, find_leaf(leaf)};
  StateReader::expect(path.leaf != nullptr && !path.answers.empty());
}

// An entity is saved in full wherever it is pointed to. Which pointers are equal depends on where the input was cut
// into periods, and the saved bytes must not.
inline void save(StateWriter& archive, const EntityPointer& entity) {
  archive(entity != nullptr);
  if (entity) {
    archive(entity->kind, entity->host, entity->name, entity->model, entity->workload, entity->traits);
  }
}

inline void load(StateReader& archive, EntityPointer& pointer) {
  bool is_there = false;
  archive(is_there);
  if (Entity entity; is_there) {
    archive(entity.kind, entity.host, entity.name, entity.model, entity.workload, entity.traits);
    pointer = std::make_shared<const Entity>(std::move(entity));
  }
}

}  // namespace gpusleuth::analysis
