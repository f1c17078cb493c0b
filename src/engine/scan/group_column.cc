#include "engine/scan/group_column.h"

#include <atomic>
#include <duckdb/common/types/uuid.hpp>
#include <span>

#include "engine/scan/held_text.h"
#include "engine/sql/duck.h"
#include "storage/columnar/chunk_reader.h"

namespace ingot {
namespace {

using duckdb::FlatVector;
using duckdb::PhysicalType;
using duckdb::Vector;

constexpr auto kMismatch = "a column is not of its table's type";

// Where a field stands among Parquet's levels.
struct Place {
  uint32_t lists = 0;            // Around it.
  uint32_t item_definition = 0;  // From here on, an entry has an item of it.
  uint32_t definition = 0;       // From here on, its parent is not NULL.
  bool is_required = false;
};

__int128 NumberAt(const Leaf& leaf, const DecodedChunk& chunk, size_t item) {
  if (leaf.stored == StoredType::kFixedBytes) {
    const std::string_view big_endian = chunk.TextAt(item);
    unsigned __int128 number = (big_endian.front() & 0x80) != 0 ? ~static_cast<unsigned __int128>(0) : 0;
    for (const uint8_t byte : big_endian) number = number << 8 | byte;
    return static_cast<__int128>(number);
  }
  ByteReader stored(chunk.bytes.view().substr(item * leaf.width));
  if (leaf.width == 8) return stored.TakeFixed<int64_t>();
  return leaf.width == 4 ? stored.TakeFixed<int32_t>() : stored.TakeFixed<uint8_t>();
}

class Assembler {
 public:
  Assembler(std::span<const Leaf> leaves, std::span<const DecodedChunk> chunks) : leaves_(leaves), chunks_(chunks) {}

  // `items` is how many `values` has room for.
  void Fill(Vector& values, size_t items, Place place) {
    RequireIntact(next_ < leaves_.size(), kMismatch);
    const uint32_t own_definition = place.definition + (place.is_required ? 0 : 1);
    if (!values.GetType().IsNested()) {
      const Leaf& leaf = leaves_[next_];
      RequireIntact(
          leaf.definition_max == own_definition && leaf.repetition_max == place.lists && chunks_[next_].items == items,
          kMismatch);
      return FillLeaf(values, leaf, chunks_[next_++]);
    }
    // Any leaf below tells where this field is NULL and where its lists end.
    const DecodedChunk& chunk = chunks_[next_];
    const bool is_list = values.GetType().InternalType() == PhysicalType::LIST;
    size_t item = 0;
    size_t inner_items = 0;
    for (size_t entry = 0; entry < chunk.definitions.size(); ++entry) {
      const uint32_t definition = chunk.definitions[entry];
      const uint32_t repetition = chunk.repetitions.empty() ? 0 : chunk.repetitions[entry];
      if (definition < place.item_definition) continue;
      if (repetition <= place.lists) {
        RequireIntact(item < items, kMismatch);
        if (definition < own_definition) FlatVector::Validity(values).SetInvalid(item);
        if (is_list) duckdb::ListVector::GetData(values)[item] = {inner_items, 0};
        ++item;
      }
      if (!is_list || item == 0 || repetition > place.lists + 1 || definition <= own_definition) continue;
      ++duckdb::ListVector::GetData(values)[item - 1].length;
      ++inner_items;
    }
    RequireIntact(item == items, kMismatch);
    if (!is_list) return FillFields(values, items, {place.lists, place.item_definition, own_definition}, false);
    duckdb::ListVector::Reserve(values, inner_items);
    duckdb::ListVector::SetListSize(values, inner_items);
    const Place inner = {place.lists + 1, own_definition + 1, own_definition + 1};
    Vector& inner_values = duckdb::ListVector::GetEntry(values);
    values.GetType().id() == duckdb::LogicalTypeId::MAP ? FillFields(inner_values, inner_items, inner, true)
                                                        : Fill(inner_values, inner_items, inner);
  }

 private:
  void FillFields(Vector& structs, size_t items, Place place, bool begins_with_key) {
    place.is_required = begins_with_key;
    for (const auto& field : duckdb::StructVector::GetEntries(structs)) {
      Fill(*field, items, place);
      place.is_required = false;
    }
  }

  static void FillLeaf(Vector& values, const Leaf& leaf, const DecodedChunk& chunk) {
    const bool is_uuid = values.GetType().id() == duckdb::LogicalTypeId::UUID;
    const bool is_bytes = values.GetType().InternalType() == PhysicalType::VARCHAR;
    RequireIntact((is_uuid || is_bytes) == (leaf.stored == StoredType::kBytes), kMismatch);
    const size_t width = duckdb::GetTypeIdSize(values.GetType().InternalType());
    for (size_t item = 0; item < chunk.items; ++item) {
      if (chunk.IsNull(item)) {
        FlatVector::Validity(values).SetInvalid(item);
      } else if (is_bytes) {
        const std::string_view text = chunk.TextAt(item);
        FlatVector::GetData<duckdb::string_t>(values)[item] =
            duckdb::StringVector::AddStringOrBlob(values, text.data(), text.size());
      } else if (is_uuid) {
        RequireIntact(duckdb::UUID::FromString(std::string(chunk.TextAt(item)),
                                               FlatVector::GetData<duckdb::hugeint_t>(values)[item]),
                      kMismatch);
      } else if (leaf.stored == StoredType::kFloat && width == sizeof(double)) {
        // The column has been widened.
        FlatVector::GetData<double>(values)[item] =
            ByteReader(chunk.bytes.view().substr(item * leaf.width)).TakeFixed<float>();
      } else {
        const __int128 number = NumberAt(leaf, chunk, item);
        std::memcpy(FlatVector::GetData(values) + item * width, &number, width);
      }
    }
  }

  std::span<const Leaf> leaves_;
  std::span<const DecodedChunk> chunks_;
  size_t next_ = 0;
};

// Fills `column`, which has room for `rows`, from the chunks of its leaves. It copies them, and serves for any
// type. Fails with kCorrupt if they are not of that type.
void AssembleColumn(std::span<const Leaf> leaves, std::span<const DecodedChunk> chunks, size_t rows, Vector& column) {
  Assembler(leaves, chunks).Fill(column, rows, {});
}

using duckdb::PhysicalType;
using duckdb::string_t;

std::optional<StoredType> StoredTypeOf(const duckdb::LogicalType& type) {
  switch (type.InternalType()) {
    case PhysicalType::BOOL:
      return StoredType::kBoolean;
    case PhysicalType::INT32:
      return StoredType::kInt32;
    case PhysicalType::INT64:
      return StoredType::kInt64;
    case PhysicalType::FLOAT:
      return StoredType::kFloat;
    case PhysicalType::DOUBLE:
      return StoredType::kDouble;
    case PhysicalType::VARCHAR:
      return StoredType::kBytes;
    default:
      return std::nullopt;
  }
}

string_t AsString(std::string_view text) { return {text.data(), static_cast<uint32_t>(text.size())}; }

// DuckDB hashes, groups and calls functions once for each value of a dictionary that has an id.
duckdb::buffer_ptr<duckdb::VectorChildBuffer> DictionaryOf(const DecodedChunk& decoded,
                                                           const duckdb::LogicalType& type) {
  static std::atomic<int64_t> last_id = 0;
  const size_t size = decoded.texts.size() + (decoded.validity.empty() ? 0 : 1);
  auto dictionary = duckdb::make_buffer<duckdb::VectorChildBuffer>(duckdb::Vector(type, size));
  dictionary->size = size;
  dictionary->id = std::to_string(++last_id);
  auto* texts = duckdb::FlatVector::GetData<string_t>(dictionary->data);
  std::ranges::transform(decoded.texts, texts, AsString);
  if (size > decoded.texts.size()) {
    texts[size - 1] = AsString("");
    duckdb::FlatVector::SetNull(dictionary->data, size - 1, true);
  }
  return dictionary;
}

}  // namespace

GroupColumn::GroupColumn(const duckdb::Value& value) : constant_(value) {}

GroupColumn::GroupColumn(const ObjectReader& segment, const Footer& footer, size_t group, std::span<const Leaf> leaves,
                         const duckdb::LogicalType& type) {
  const size_t rows = footer.groups[group].rows;
  const bool is_flat = leaves.front().path.size() == 1;
  if (is_flat && footer.ChunkOf(group, leaves.front()).nulls == footer.groups[group].rows) {
    constant_.emplace(type);
    return;
  }
  std::vector<DecodedChunk> chunks;
  for (const Leaf& leaf : leaves) chunks.push_back(DecodeChunk(segment, footer, group, leaf));
  if (is_flat && leaves.front().stored == StoredTypeOf(type)) {
    TakeAsItIs(std::move(chunks.front()), type);
  } else if (!is_flat && std::ranges::max(chunks.front().definitions) == 0) {
    constant_.emplace(type);
  } else {
    AssembleColumn(leaves, chunks, rows, converted_.emplace(type, rows));
    for (const DecodedChunk& chunk : chunks) {
      memory_bytes_ += static_cast<int64_t>((rows + 2 * chunk.items) * sizeof(string_t));
      for (size_t item = 0; !chunk.texts.empty() && item < chunk.items; ++item)
        memory_bytes_ += chunk.IsNull(item) ? 0 : std::ssize(chunk.TextAt(item));
    }
  }
}

GroupColumn GroupColumn::OfNumbers(DecodedChunk numbers, const duckdb::LogicalType& type) {
  GroupColumn column;
  column.TakeAsItIs(std::move(numbers), type);
  return column;
}

GroupColumn GroupColumn::OfTexts(DecodedChunk texts, const duckdb::LogicalType& type) {
  const size_t rows = texts.items;
  const size_t count = texts.texts.size();
  if (count == 0) return GroupColumn(duckdb::Value(type));
  const bool has_null = std::ranges::contains(texts.indices, static_cast<uint32_t>(count));
  // A dictionary of nearly as many texts as there are rows would only slow DuckDB down.
  const bool is_flat = 2 * count > rows;
  if (has_null) texts.validity.resize(is_flat ? (rows + 63) / 64 : 1);
  if (is_flat) {
    for (size_t first = 0; has_null && first < rows; first += 64) {
      uint64_t bits = 0;
      for (size_t row = first; row < std::min(first + 64, rows); ++row)
        bits |= uint64_t{texts.indices[row] < count} << row % 64;
      texts.validity[first / 64] = bits;
    }
    if (count != rows ||
        !std::ranges::equal(texts.indices, std::views::iota(uint32_t{0}, static_cast<uint32_t>(rows)))) {
      std::vector<std::string_view> of_rows(rows, "");
      for (size_t row = 0; row < rows; ++row) {
        if (texts.indices[row] < count) of_rows[row] = texts.TextAt(row);
      }
      texts.texts = std::move(of_rows);
    }
    texts.indices = std::vector<uint32_t>();
  }
  GroupColumn column;
  column.TakeAsItIs(std::move(texts), type);
  return column;
}

DecodedChunk GroupColumn::Texts(size_t rows) const {
  DecodedChunk chunk = {.items = rows, .indices = std::vector<uint32_t>(rows)};
  if (constant_) {
    if (!constant_->IsNull()) chunk.texts.emplace_back(duckdb::StringValue::Get(*constant_));
    return chunk;
  }
  RequireIntact(!converted_, kMismatch);
  std::span<const string_t> texts = texts_;
  if (dictionary_) {
    texts = {FlatVector::GetData<string_t>(dictionary_->data), distinct_count() - (decoded_->validity.empty() ? 0 : 1)};
    chunk.indices = decoded_->indices;
  }
  for (size_t row = 0; !dictionary_ && row < rows; ++row) chunk.indices[row] = decoded_->IsNull(row) ? rows : row;
  chunk.texts.reserve(texts.size());
  for (const string_t& text : texts) chunk.texts.emplace_back(text.GetData(), text.GetSize());
  return chunk;
}

void GroupColumn::TakeAsItIs(DecodedChunk decoded, const duckdb::LogicalType& type) {
  const auto kept = std::make_shared<DecodedChunk>(std::move(decoded));
  memory_bytes_ = static_cast<int64_t>(kept->bytes.capacity() + kept->validity.size() * sizeof(uint64_t) +
                                       kept->indices.size() * sizeof(uint32_t) + kept->texts.size() * sizeof(string_t));
  if (kept->indices.empty()) {
    texts_.resize(kept->texts.size());
    std::ranges::transform(kept->texts, texts_.begin(), AsString);
  } else {
    dictionary_ = DictionaryOf(*kept, type);
    HeldText::Attach(dictionary_->data, kept, {kept->bytes.data(), kept->bytes.size()});
  }
  if (distinct_count() == 1) {
    constant_ = std::exchange(dictionary_, nullptr)->data.GetValue(0);
    memory_bytes_ = std::ssize(kept->bytes.view());
    return;
  }
  kept->texts = std::vector<std::string_view>();
  decoded_ = kept;
}

void GroupColumn::Show(size_t first_row, size_t rows, duckdb::Vector& values) const {
  if (constant_) return values.Reference(*constant_);
  if (converted_) {
    duckdb::SelectionVector chosen(first_row, rows);
    return duckdb::VectorOperations::Copy(*converted_, values, chosen, rows, 0, 0);
  }
  // DuckDB changes no vector that it is given.
  if (dictionary_)
    return values.Dictionary(dictionary_,
                             duckdb::SelectionVector(const_cast<uint32_t*>(&decoded_->indices[first_row])));
  const char* all = texts_.empty() ? decoded_->bytes.data() : reinterpret_cast<const char*>(texts_.data());
  const char* first = all + first_row * duckdb::GetTypeIdSize(values.GetType().InternalType());
  duckdb::FlatVector::SetData(values, reinterpret_cast<duckdb::data_ptr_t>(const_cast<char*>(first)));
  if (!texts_.empty()) HeldText::Attach(values, decoded_, {decoded_->bytes.data(), decoded_->bytes.size()});
  if (decoded_->validity.empty()) return;
  duckdb::ValidityMask& validity = duckdb::FlatVector::Validity(values);
  validity.Initialize(STANDARD_VECTOR_SIZE);
  std::copy_n(&decoded_->validity[first_row / 64], (rows + 63) / 64, validity.GetData());
}

size_t GroupColumn::distinct_count() const {
  if (dictionary_) return dictionary_->size.GetIndex();
  return constant_ ? 1 : 0;
}

duckdb::Vector GroupColumn::Distinct() const {
  return constant_ ? duckdb::Vector(*constant_) : duckdb::Vector(dictionary_->data);
}

}  // namespace ingot
