#pragma once

#include "engine/query/engine.h"
#include "intake/landing/input_file.h"

// Comparing a file's content with a source's, or with another file's.
namespace ingot {

// Reads on to the end of `source`, which must not lie behind the reader.
bool BeginsWith(LineReader& lines, const Source& source);

bool HoldsExactly(const InputFile& file, const Source& source);

struct Digest {
  int64_t bytes = 0;
  std::string hash;
};

Digest DigestOf(const InputFile& file);

// Whether all of `file` is how `other` begins. If it is compressed and cut short, that is all that can be read of it.
bool IsStartOf(const InputFile& file, const InputFile& other);

// The same against the rows of a source. False if the table no longer has them.
bool IsStartOf(const Digest& file, Engine& engine, const Table& table, const Source& source);

// Whether the file has, near its start, none of the records that the source has there, but for a banner: the first
// record if that is the same, and the comments at the top. False if the table no longer has them.
bool SharesOnlyBanner(const InputFile& file, Engine& engine, const Table& table, const Source& source,
                      bool has_same_first);

}  // namespace ingot
