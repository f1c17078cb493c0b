#include "storage/columnar/footer.h"

namespace ingot {
namespace {

// The ids of Parquet's Thrift fields.
enum FileField { kVersion = 1, kSchema, kFileRows, kGroups, kCreatedBy = 6, kColumnOrders };
enum GroupField { kChunks = 1, kGroupPlainBytes, kGroupRows, kGroupOffset = 5, kGroupStoredBytes };
enum ChunkField { kUnusedOffset = 2, kDetails };
enum DetailField {
  kType = 1,
  kEncodings,
  kPath,
  kCodec,
  kEntries,
  kPlainBytes,
  kStoredBytes,
  kDataOffset = 9,
  kDictionaryOffset = 11,
  kStatistics
};
enum StatisticsField { kNulls = 3, kMax = 5, kMin };

constexpr int kUncompressed = 0;
constexpr int kZstd = 6;

void WriteDetails(const Leaf& leaf, const ChunkInfo& chunk, ThriftWriter& out) {
  out.Int32(kType, leaf.stored);
  out.List(kEncodings, ThriftType::kInt32, chunk.dictionary_bytes > 0 ? 3 : 2);
  if (chunk.dictionary_bytes > 0) out.Int32(std::to_underlying(Encoding::kPlain));
  out.Int32(std::to_underlying(Encoding::kRuns));
  out.Int32(std::to_underlying(chunk.encoding));
  out.List(kPath, ThriftType::kBytes, leaf.path.size());
  for (const std::string& name : leaf.path) out.Bytes(name);
  out.Int32(kCodec, chunk.is_compressed ? kZstd : kUncompressed);
  out.Int64(kEntries, chunk.entries);
  out.Int64(kPlainBytes, chunk.plain_bytes);
  out.Int64(kStoredBytes, chunk.stored_bytes);
  out.Int64(kDataOffset, chunk.offset + chunk.dictionary_bytes);
  if (chunk.dictionary_bytes > 0) out.Int64(kDictionaryOffset, chunk.offset);
  if (!chunk.nulls) return;
  out.Struct(kStatistics, [&] {
    out.Int64(kNulls, *chunk.nulls);
    if (chunk.max) out.Bytes(kMax, *chunk.max);
    if (chunk.min) out.Bytes(kMin, *chunk.min);
  });
}

void WriteGroup(std::span<const Leaf> leaves, const RowGroup& group, ThriftWriter& out) {
  int64_t plain_bytes = 0;
  int64_t stored_bytes = 0;
  out.List(kChunks, ThriftType::kStruct, leaves.size());
  for (size_t index = 0; index < leaves.size(); ++index) {
    plain_bytes += group.chunks[index].plain_bytes;
    stored_bytes += group.chunks[index].stored_bytes;
    out.Struct([&] {
      out.Int64(kUnusedOffset, 0);
      out.Struct(kDetails, [&] { WriteDetails(leaves[index], group.chunks[index], out); });
    });
  }
  out.Int64(kGroupPlainBytes, plain_bytes);
  out.Int64(kGroupRows, group.rows);
  out.Int64(kGroupOffset, group.chunks.front().offset);
  out.Int64(kGroupStoredBytes, stored_bytes);
}

ChunkInfo ReadDetails(ThriftReader& in) {
  ChunkInfo chunk;
  in.Struct([&](int id) {
    if (id == kEncodings) {
      in.List([&] { chunk.encoding = std::max(chunk.encoding, static_cast<Encoding>(in.Integer())); });
      if (chunk.encoding == Encoding::kRuns) chunk.encoding = Encoding::kPlain;
    }
    if (id == kCodec) {
      const int64_t codec = in.Integer();
      RequireIntact(codec == kZstd || codec == kUncompressed, "a column is not compressed with zstd");
      chunk.is_compressed = codec == kZstd;
    }
    if (id == kEntries) chunk.entries = in.Integer();
    if (id == kPlainBytes) chunk.plain_bytes = in.Integer();
    if (id == kStoredBytes) chunk.stored_bytes = in.Integer();
    if (id == kDataOffset) chunk.offset = in.Integer();
    if (id == kDictionaryOffset) {
      const int64_t values_offset = std::exchange(chunk.offset, in.Integer());
      RequireIntact(chunk.offset >= 0 && chunk.offset <= values_offset, "a dictionary comes after its values");
      chunk.dictionary_bytes = values_offset - chunk.offset;
    }
    if (id != kStatistics) return;
    in.Struct([&](int statistic) {
      if (statistic == kNulls) chunk.nulls = in.Integer();
      if (statistic == kMax) chunk.max = in.Bytes();
      if (statistic == kMin) chunk.min = in.Bytes();
    });
  });
  return chunk;
}

RowGroup ReadGroup(ThriftReader& in) {
  RowGroup group;
  in.Struct([&](int id) {
    if (id == kGroupRows) group.rows = in.Integer();
    if (id != kChunks) return;
    in.List([&] {
      in.Struct([&](int of_chunk) {
        if (of_chunk == kDetails) group.chunks.push_back(ReadDetails(in));
      });
    });
  });
  return group;
}

std::string FooterBytesOf(const ObjectReader& file) {
  std::string ending(sizeof(uint32_t) + kParquetMagic.size(), '\0');
  const int64_t end = file.size() - std::ssize(ending);
  if (end > 0) file.ReadAt(end, ending);
  const auto size = ByteReader(ending).TakeFixed<uint32_t>();
  RequireIntact(ending.ends_with(kParquetMagic) && size <= end, "it has no Parquet footer");
  std::string bytes(size, '\0');
  file.ReadAt(end - size, bytes);
  return bytes;
}

}  // namespace

std::span<const Leaf> Footer::LeavesOf(int32_t column_id) const {
  const auto is_of_column = [&](const Leaf& leaf) { return leaf.column_id == column_id; };
  const auto first = std::ranges::find_if(leaves, is_of_column);
  return {first, std::find_if_not(first, leaves.end(), is_of_column)};
}

void AppendFooter(std::span<const SchemaNode> schema, const Footer& footer, ByteWriter& out) {
  const size_t start = out.size();
  ThriftWriter file(out);
  file.Struct([&] {
    file.Int32(kVersion, 2);
    file.List(kSchema, ThriftType::kStruct, schema.size());
    for (const SchemaNode& node : schema) WriteSchemaNode(node, file);
    file.Int64(kFileRows, footer.rows());
    file.List(kGroups, ThriftType::kStruct, footer.groups.size());
    for (const RowGroup& group : footer.groups) file.Struct([&] { WriteGroup(footer.leaves, group, file); });
    file.Bytes(kCreatedBy, "ingot version " INGOT_VERSION);
    // Each in the order of its type. Without this, readers pass over the bounds.
    file.List(kColumnOrders, ThriftType::kStruct, footer.leaves.size());
    for (size_t leaf = 0; leaf < footer.leaves.size(); ++leaf) file.Struct([&] { file.EmptyStruct(1); });
  });
  out.AppendFixed(static_cast<uint32_t>(out.size() - start));
  out.Append(kParquetMagic);
}

Footer ReadFooter(const ObjectReader& file) {
  const std::string bytes = FooterBytesOf(file);
  Footer footer = {.stored_bytes = std::ssize(bytes)};
  std::vector<SchemaNode> schema;
  ByteReader rest(bytes);
  ThriftReader in(rest);
  in.Struct([&](int id) {
    if (id == kSchema) in.List([&] { schema.push_back(ReadSchemaNode(in)); });
    if (id == kGroups) in.List([&] { footer.groups.push_back(ReadGroup(in)); });
  });
  footer.leaves = LeavesOf(schema);
  for (int64_t rows = 0; RowGroup& group : footer.groups) {
    RequireIntact(group.rows > 0 && group.rows <= INT32_MAX && group.chunks.size() == footer.leaves.size(),
                  "a row group has no valid size");
    group.first_row = std::exchange(rows, rows + group.rows);
    for (const ChunkInfo& chunk : group.chunks) {
      RequireIntact(chunk.offset >= 0 && chunk.stored_bytes >= 0 && chunk.stored_bytes <= file.size() - chunk.offset,
                    "a column lies outside of the file");
    }
  }
  return footer;
}

}  // namespace ingot
