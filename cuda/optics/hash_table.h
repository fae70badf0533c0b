// A lock-free hash table with open addressing, for scorers whose keys are not known in advance.
#pragma once
#include "optics/scorer_records.h"

DEVICE uint64 hash_words(uint64 first, uint64 second) {
  uint64 hash = (first ^ first >> 29) * 0x9E3779B97F4A7C15 + second;
  hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93;
  return (hash ^ hash >> 32) * 0xD6E8FEB86659FD93 >> 32;
}

// Loads a word that other threads may be writing. A GPU may return an earlier value from its cache.
DEVICE uint64 load_cached(const uint64& word) { return ON_GPU ? word : atomic_load(word); }

// Returns the index of the entry with `key`, whose words are nonzero, and claims an entry if there
// is none. Returns -1 instead if the table is half full: the host must then empty or enlarge it.
//
// An entry is claimed one word at a time. `is_match` compares its second word with the key's.
template <class Entry, class Predicate>
DEVICE int64 find_entry(const HashTable& table, HashKey key, uint64 hash, Predicate is_match) {
  auto claim_word = [&](uint64& word, uint64 value, bool is_last_word) {
    uint64 previous = load_cached(word);
    if (previous || 2 * int64(atomic_load(*table.used_count)) >= table.entry_count) return previous;
    previous = atomic_set_if_zero(word, value);
    if (!previous && is_last_word) atomic_add(*table.used_count, uint64(1));
    return previous ? previous : value;
  };
  // Threads that pass the test of used_count together can fill a small table completely.
  NO_UNROLL for (int64 probe = 0; probe < table.entry_count; probe++) {
    int64 index = (hash + probe) & (table.entry_count - 1);
    HashKey& stored = static_cast<Entry*>(table.entries)[index].key;
    uint64 word = claim_word(stored.first, key.first, false);
    if (!word) break;
    if (word != key.first) continue;
    word = claim_word(stored.second, key.second, true);
    if (!word) break;
    if (is_match(word)) return index;
  }
  return -1;
}

template <class Entry> DEVICE int64 find_entry(const HashTable& table, HashKey key) {
  return find_entry<Entry>(table, key, hash_words(key.first, key.second),
                           [&](uint64 word) { return word == key.second; });
}
