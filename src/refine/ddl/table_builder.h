#pragma once

#include "engine/query/engine.h"
#include "engine/sql/statement.h"

// Checks what CREATE TABLE and ADD COLUMN say, by themselves.
namespace ingot {

// Without its id.
Table BuildTable(Engine& engine, const Snapshot& snapshot, const CreateTable& statement);

Table WithBronzeOptions(Table table, const BronzeOptions& options);

// The column that would come next in `table`. Whether the table has one of that name is the caller's to check.
Column BuildColumn(Engine& engine, const Table& table, const ColumnClause& clause);

// A type that ends with AS IN POSTGRESQL limits the length of a varchar(n), through a CHECK. These give the n of such
// a type, and of such a CHECK of `column`.
std::optional<int64_t> LengthLimitIn(SqlText type);
std::optional<int64_t> LengthLimitIn(const std::string& check, const std::string& column);
void AddLengthCheck(Table& table, const std::string& column, SqlText type);

// Whether `wanted` is what `existing` is, or was before some of its columns were added.
bool MatchesTable(const Table& existing, const Table& wanted);

// These two fail if it has no such column, and if no column of it may have the name.
const Column& ColumnNamed(const Table& table, const Token& name);
void CheckColumnName(const Table& table, const std::string& name, size_t offset);

// Without a name, it is the first timestamp.
void SetTimeColumn(Table& table, const std::optional<Token>& name);

// Fails unless it is a column that can be one.
void NameTimeColumn(Table& table, const std::string& name);

}  // namespace ingot
