#pragma once

// How the members of tracks are saved. A value is saved under its signal's number, so a new signal needs no new
// version.

#include <cereal/types/bitset.hpp>
#include <cereal/types/list.hpp>

#include "analysis/state/sealed_archive.hpp"
#include "analysis/tracks/host_track.hpp"

namespace gpusleuth::analysis {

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
void load_list(Unpacker& archive, auto load_entry) {
  for (uint16_t number = 0; archive(number), number != kEndOfList;) {
    const size_t place = Numbering<Of>::place_of(number);
    Unpacker::expect(place < kCountOf<Of>);
    load_entry(place);
  }
}

template <class Of>
void save_known(Packer& archive, const Of& numbers) {
  for (size_t at = 0; at < kCountOf<Of>; ++at) {
    if (is_known(numbers.begin()[at])) {
      archive(Numbering<Of>::number_of(at), numbers.begin()[at]);
    }
  }
  archive(kEndOfList);
}

template <class Of>
void load_known(Unpacker& archive, Of& numbers) {
  load_list<Of>(archive, [&](size_t at) { archive(number_at(numbers, at)); });
}

template <class Of>
void save_weighted(Packer& archive, const auto& means) {
  const auto [values, weights] = means.parts();
  for (size_t at = 0; at < weights.size(); ++at) {
    if (weights[at] != 0) {
      archive(Numbering<Of>::number_of(at), values[at], weights[at]);
    }
  }
  archive(kEndOfList);
}

template <class Of>
void load_weighted(Unpacker& archive, auto& means) {
  load_list<Of>(archive, [&](size_t at) { archive(std::get<0>(means.parts())[at], std::get<1>(means.parts())[at]); });
}

template <class Key, size_t size>
void save(Packer& archive, const Numbers<Key, size>& numbers) {
  save_known(archive, numbers);
}

template <class Key, size_t size>
void load(Unpacker& archive, Numbers<Key, size>& numbers) {
  load_known(archive, numbers);
}

template <auto is_member>
void save(Packer& archive, const SomeValues<is_member>& values) {
  save_known(archive, values);
}

template <auto is_member>
void load(Unpacker& archive, SomeValues<is_member>& values) {
  load_known(archive, values);
}

template <class Of>
void save(Packer& archive, const Means<Of>& means) {
  save_weighted<Of>(archive, means);
}

template <class Of>
void load(Unpacker& archive, Means<Of>& means) {
  load_weighted<Of>(archive, means);
}

template <class Key, size_t size, size_t all>
void save(Packer& archive, const CompactMeans<Key, size, all>& means) {
  save_weighted<Numbers<Key, size>>(archive, means);
}

template <class Key, size_t size, size_t all>
void load(Unpacker& archive, CompactMeans<Key, size, all>& means) {
  load_weighted<Numbers<Key, size>>(archive, means);
}

// A pause's end renames some leaves, so the answers alone do not tell.
inline void save(Packer& archive, const Path& path) { archive(path.answers, std::string(path.leaf->name)); }

inline void load(Unpacker& archive, Path& path) {
  std::string answers;
  std::string leaf;
  archive(answers, leaf);
  path = {follow(answers, archive.version).value_or(Path()).answers, find_leaf(leaf)};
  Unpacker::expect(path.leaf != nullptr && !path.answers.empty());
}

// In full at each place: which pointers are the same depends on where the stream was cut, and the bytes must not.
inline void save(Packer& archive, const EntityPointer& entity) {
  archive(entity != nullptr);
  if (entity) {
    archive(entity->kind, entity->host, entity->name, entity->model, entity->workload, entity->traits);
  }
}

inline void load(Unpacker& archive, EntityPointer& pointer) {
  bool is_there = false;
  archive(is_there);
  if (Entity entity; is_there) {
    archive(entity.kind, entity.host, entity.name, entity.model, entity.workload, entity.traits);
    pointer = std::make_shared<const Entity>(std::move(entity));
  }
}

}  // namespace gpusleuth::analysis
