// What shadow memory keeps of one access to a word, in 64 bits.
#pragma once

#include <atomic>
#include <cstdint>

namespace drywarp::check {

// Numbers the accesses of the whole run. A launch owns runs of access ids, within which an access id spells out the
// epoch, block, thread and site, each in as few bits as the launch needs. Later runs have higher access ids, and 0 is
// none.
using AccessId = uint64_t;

// An access id above 9 bits of flags.
using Record = uint64_t;

namespace record {

inline constexpr Record bytes = 0x0F;  // one bit for each byte of the word
inline constexpr Record writes = 0x10;
inline constexpr Record strong = 0x20;         // in the sense of the PTX memory model
inline constexpr Record repeated = 0x40;       // other threads have stored the same value, or seen it as a flag
inline constexpr Record crowded = 0x80;        // there is a second reader
inline constexpr Record asynchronous = 0x100;  // of an operation that the thread has only issued
inline constexpr unsigned flag_bits = 9;
inline constexpr unsigned access_id_bits = 63 - flag_bits;  // vector units compare signed numbers

constexpr Record from(AccessId access_id) { return access_id << flag_bits; }
constexpr AccessId access_id_of(Record record) { return record >> flag_bits; }

// Whether two accesses to a word would be a race if nothing ordered them, and they were not both strong.
constexpr bool clash(Record a, Record b) { return (a & b & bytes) != 0 && ((a | b) & writes) != 0; }

// The bytes of word `word` that lie in [begin, end).
constexpr Record bytes_within(uint64_t word, uint64_t begin, uint64_t end) {
  const Record from_begin = begin > 4 * word ? bytes << (begin % 4) : bytes;
  return from_begin & (end < 4 * word + 4 ? (Record{1} << end % 4) - 1 : bytes);
}

}  // namespace record

// Threads update shadow memory without locks. One that loses a race for a word loses a record, and so at worst a
// finding. A record is stored after the value that it describes.
template <class T>
T peek(const T& shadow) {
  return __atomic_load_n(&shadow, __ATOMIC_ACQUIRE);
}

template <class T>
void poke(T& shadow, std::type_identity_t<T> value) {
  __atomic_store_n(&shadow, value, __ATOMIC_RELEASE);
}

}  // namespace drywarp::check
