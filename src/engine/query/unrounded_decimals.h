#pragma once

#include <duckdb/main/extension/extension_loader.hpp>

#include "engine/sql/duck.h"

// Only a cast that was written, or storing into a column, rounds a number. Where DuckDB brings values to one type by
// itself, that type keeps all their places, or else the query fails on a value that would lose one.
namespace ingot {

// Fails unless DuckDB asks Ingot for the common type of two values, which depends on how the program was linked.
void RegisterUnroundedDecimals(duckdb::ExtensionLoader& loader);

// Whether text is cast to this DECIMAL in order to be compared, and so must not be rounded.
bool IsTypeOfComparedText(const duckdb::LogicalType& type);

// `value`, in a type that also has the places of `other`.
duckdb::unique_ptr<duckdb::Expression> WithPlacesOf(duckdb::ClientContext& context,
                                                    duckdb::unique_ptr<duckdb::Expression> value,
                                                    const duckdb::LogicalType& other);

// A cast that fails, and gives `advice`, where it would round.
duckdb::unique_ptr<duckdb::Expression> UnroundedCast(duckdb::ClientContext& context,
                                                     duckdb::unique_ptr<duckdb::Expression> value,
                                                     const duckdb::LogicalType& type, const char* advice);

}  // namespace ingot
