#include "engine/dml/change_sink.h"

#include "base/core/text.h"
#include "engine/dml/keys.h"
#include "engine/dml/write.h"
#include "engine/query/chunk_batch.h"
#include "storage/catalog/links.h"

namespace ingot {
namespace {

using duckdb::FlatVector;

template <typename Code>
Code CodeAt(const duckdb::Vector& flat, size_t row) {
  return static_cast<Code>(FlatVector::GetData<int32_t>(flat)[row]);
}

}  // namespace

ChangeSink::ChangeSink(Session& session, const Table& target, Run* run, bool skips_conflicts, bool guarded)
    : session_(session), target_(target), columns_(target), skips_conflicts_(skips_conflicts), guarded_(guarded) {
  if (skips_conflicts && target.has_key() && session.snapshot().StateOf(target.id).expired_version > 0)
    erased_keys_.emplace(session.database(), target.id);
  if (run == nullptr) return;
  const Snapshot& snapshot = session.snapshot();
  writer_.emplace(*run, target, snapshot.StateOf(target.id).generation);
  // The commit is refused if anyone else has written the table since, and so has taken the same serials.
  if (target.has_key()) {
    writer_->NumberFrom(NextSerial(session.scans().SegmentsOf(snapshot.GenerationOf(target.id), snapshot.version,
                                                              {0, snapshot.StateOf(target.id).version})));
  }
}

void ChangeSink::Add(duckdb::DataChunk& chunk) {
  for (const size_t column : {columns_.violation, columns_.operation}) chunk.data[column].Flatten(chunk.size());
  if (target_.has_key()) chunk.data.back().Flatten(chunk.size());
  duckdb::SelectionVector accepted(chunk.size());
  size_t count = 0;
  for (size_t row = 0; row < chunk.size(); ++row) {
    if (Accept(chunk, row)) accepted.set_index(count++, row);
  }
  // After a failure the query goes on only to find the others.
  if (!writer_ || count == 0 || violations_.HasNew() || session_.failures().HasNew()) return;
  if (count < chunk.size()) {
    chunk.Slice(accepted, count);
    chunk.data[columns_.operation].Flatten(count);
  }
  PrepareWriting(chunk)();
}

std::function<void()> ChangeSink::Prepare(duckdb::DataChunk& chunk) {
  for (const size_t column : {columns_.violation, columns_.operation}) chunk.data[column].Flatten(chunk.size());
  for (size_t row = 0; row < chunk.size(); ++row) Accept(chunk, row);
  if (!writer_ || chunk.size() == 0) return [] {};
  return PrepareWriting(chunk);
}

std::optional<TableWrite> ChangeSink::Finish() {
  RowFailures& failures = session_.failures();
  // A failed expression gives NULL, so until none fails, a broken constraint may be the fault of another row.
  if (!failures.HasNew()) {
    violations_.SetAside();
    for (const auto& [row_id, violation] : violations_.set_aside()) failures.Note(row_id, violation);
  }
  if (failures.HasNew()) return std::nullopt;
  // Rows that are already set aside are not in the result, so they cannot have broken anything.
  Check(violations_.set_aside().empty());
  TableWrite write = writer_ ? writer_->Finish() : TableWrite{};
  write.replaced_rows = counts_.updated + counts_.deleted;
  if (target_.has_key()) write.read_version = session_.snapshot().StateOf(target_.id).version;
  return write;
}

bool ChangeSink::Accept(duckdb::DataChunk& chunk, size_t row) {
  if (!FlatVector::IsNull(chunk.data[columns_.violation], row)) {
    Refuse(
        chunk, row,
        std::format("{}; the row is {}", chunk.GetValue(columns_.violation, row).ToString(), Show(chunk, row, false)));
    return false;
  }
  auto conflict = target_.has_key() ? CodeAt<KeyConflict>(chunk.data.back(), row) : KeyConflict::kNone;
  if (conflict == KeyConflict::kNone && HasErasedKey(chunk, row)) conflict = KeyConflict::kExists;
  if (conflict != KeyConflict::kNone && skips_conflicts_) {
    ++counts_.skipped;
    counts_.repeated += conflict == KeyConflict::kRepeated ? 1 : 0;
  } else if (conflict == KeyConflict::kExists) {
    Refuse(chunk, row, std::format("the key {} already exists in {}", Show(chunk, row, true), target_.name));
  } else if (conflict == KeyConflict::kRepeated) {
    Refuse(chunk, row, std::format("the key {} of {} is written twice", Show(chunk, row, true), target_.name));
  }
  return conflict == KeyConflict::kNone;
}

bool ChangeSink::HasErasedKey(duckdb::DataChunk& chunk, size_t row) const {
  if (!erased_keys_ || erased_keys_->empty()) return false;
  std::vector<std::string> key;
  key.reserve(target_.key.size());
  for (const std::string& name : target_.key) key.push_back(chunk.GetValue(target_.PlaceOf(name), row).ToString());
  return erased_keys_->Has(Tombstones::OfKey(std::vector<std::optional<std::string_view>>(key.begin(), key.end())));
}

void ChangeSink::Refuse(duckdb::DataChunk& chunk, size_t row, const std::string& violation) {
  if (!guarded_) throw Error(ErrorKind::kData, violation);
  if (!violations_.Note(chunk.GetValue(columns_.row_ids, row), violation) && !session_.failures().HasNew()) {
    Fail(ErrorKind::kData, "{}; it cannot be traced to an input row, so there is none to reject", violation);
  }
}

std::string ChangeSink::Show(duckdb::DataChunk& chunk, size_t row, bool key_only) const {
  std::vector<std::string> parts;
  for (size_t index = 0; index < target_.columns.size(); ++index) {
    const std::string& name = target_.columns[index].name;
    if (key_only && !std::ranges::contains(target_.key, name)) continue;
    parts.push_back(std::format("{} = {}", name, Abbreviate(chunk.GetValue(index, row).ToString(), 40)));
  }
  return std::format("({})", Abbreviate(Join(parts, ", "), 300));
}

std::function<void()> ChangeSink::PrepareWriting(duckdb::DataChunk& chunk) {
  RowCounts counts;
  duckdb::Vector deleted(duckdb::LogicalType::BOOLEAN, chunk.size());
  for (size_t row = 0; row < chunk.size(); ++row) {
    const auto operation = CodeAt<Operation>(chunk.data[columns_.operation], row);
    counts.inserted += operation == Operation::kInsert ? 1 : 0;
    counts.updated += operation == Operation::kUpdate ? 1 : 0;
    counts.deleted += operation == Operation::kDelete ? 1 : 0;
    FlatVector::GetData<bool>(deleted)[row] = operation == Operation::kDelete;
  }
  duckdb::DataChunk stored;
  for (size_t index = 0; index < target_.columns.size(); ++index) stored.data.emplace_back(chunk.data[index]);
  if (target_.has_key()) stored.data.emplace_back(deleted);
  stored.data.emplace_back(chunk.data[columns_.tid]);
  stored.data.emplace_back(chunk.data[columns_.origin_row]);
  stored.SetCardinality(chunk.size());
  duckdb::DataChunk of_keys;
  if (target_.has_key()) {
    of_keys.data.emplace_back(chunk.data[chunk.ColumnCount() - 2]);
    of_keys.data.push_back(KeyHashesOf(target_, chunk));
    of_keys.SetCardinality(chunk.size());
  }
  return [this, counts, batch = BatchOf(stored), of_keys = BatchOf(of_keys)] {
    counts_ += counts;
    writer_->Append(batch, *of_keys);
  };
}

}  // namespace ingot
