#include "base/hash.h"

#include <xxhash.h>

#include <format>
#include <new>

namespace ingot {
namespace {

std::string Hex(XXH128_hash_t hash) { return std::format("{:016x}{:016x}", hash.high64, hash.low64); }

}  // namespace

std::string HashOf(std::string_view bytes) { return Hex(XXH3_128bits(bytes.data(), bytes.size())); }

Hasher::Hasher() : state_(XXH3_createState()) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

void Hasher::Add(std::string_view bytes) { XXH3_128bits_update(state_.get(), bytes.data(), bytes.size()); }

std::string Hasher::Digest() const { return Hex(XXH3_128bits_digest(state_.get())); }

void Hasher::Free::operator()(XXH3_state_s* state) const { XXH3_freeState(state); }

uint64_t ShortHashOf(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace ingot
