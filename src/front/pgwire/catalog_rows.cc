#include "front/pgwire/catalog_rows.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include "base/core/error.h"
#include "base/core/text.h"
#include "base/json/strings.h"
#include "engine/sql/names.h"
#include "engine/sql/tokenizer.h"
#include "front/pgwire/types.h"
#include "refine/ddl/definition_text.h"
#include "storage/catalog/system_tables.h"

namespace ingot::pgwire {
namespace {

constexpr int64_t kFirstUserOid = 16'384;

// Rows as a query. Each column is one JSON array in quotes, which parses far faster than VALUES.
class Literal {
 public:
  // As ParseColumns takes them.
  explicit Literal(std::string_view columns) : columns_(ParseColumns(columns)), arrays_(columns_.size()) {}

  template <typename... Cells>
  void Add(const Cells&... cells) {
    size_t column = 0;
    (Append(cells, arrays_.at(column++)), ...);
  }

  std::string Sql() const {
    std::vector<std::string> items;
    items.reserve(columns_.size());
    for (const auto& [column, array] : std::views::zip(columns_, arrays_)) {
      items.push_back(std::format(R"(unnest(from_json({}, '["{}"]')) AS {})", QuoteString("[" + array + "]"),
                                  column.type, column.name));
    }
    return "SELECT " + Join(items, ", ");
  }

 private:
  template <typename Cell>
  static void Append(const Cell& cell, std::string& array) {
    if (!array.empty()) array += ',';
    if constexpr (std::is_arithmetic_v<Cell>) {
      array += std::format("{}", cell);
    } else {
      AppendJsonString(cell, array);
    }
  }

  std::vector<SystemTable::Field> columns_;
  std::vector<std::string> arrays_;
};

// From the name alone, so that it holds from one query to the next whatever is created meanwhile.
int64_t OidFor(const std::string& name, std::set<int64_t>& taken) {
  auto oid = kFirstUserOid + static_cast<int64_t>(std::hash<std::string>()(name) % (1 << 30));
  while (!taken.insert(oid).second) ++oid;
  return oid;
}

std::string LastPartOf(const std::string& name) { return name.substr(name.rfind('.') + 1); }

// PostgreSQL's type modifier, which only a DECIMAL has.
int ModifierOf(const std::string& type) {
  int precision = 0;
  int scale = 0;
  if (!type.starts_with("DECIMAL(") || !type.ends_with(')')) return -1;
  std::from_chars(type.data() + type.find('(') + 1, type.data() + type.size(), precision);
  std::from_chars(type.data() + type.find(',') + 1, type.data() + type.size(), scale);
  return (precision << 16 | scale) + 4;
}

}  // namespace

CatalogRows::CatalogRows(const Definitions& definitions, const Rights& rights, const Settings& settings,
                         const ColumnsOfView& columns_of)
    : definitions_(definitions),
      rights_(rights),
      settings_(settings),
      columns_of_(columns_of),
      schemas_({{"pg_catalog", 11}, {"public", 2200}, {"information_schema", 13'000}}) {
  for (const auto& [name, table] : definitions.tables) {
    const std::string view = ViewNameOf(name);
    if (rights.MayUse(name)) Add(name, 'r', &table);
    if (rights.MayUse(name) && !table.key.empty() && !table.is_derived()) Add(name + "_pkey", 'i', &table);
    if ((rights.MayUse(name) || rights.MayUse(view)) && !definitions.views.contains(view))
      Add(view, 'v', &table, QueryOfView(definitions, view).value_or(""));
  }
  for (const auto& [name, query] : definitions.views) {
    const Table* of_view = definitions.FindTableOfView(name);
    if (rights.MayUse(name) || (of_view != nullptr && rights.MayUse(of_view->name))) Add(name, 'v', nullptr, query);
  }
  for (const std::string& name : SystemTableNames()) {
    if (rights.MayUse(name)) Add(name, 'r', nullptr);
  }
}

void CatalogRows::Add(const std::string& name, char kind, const Table* table, const std::string& query) {
  const std::string schema = name.contains('.') ? name.substr(0, name.rfind('.')) : "public";
  if (!schemas_.contains(schema)) schemas_[schema] = OidFor(schema + ".", oids_);
  // A confined token may not SHOW definitions, which can name other tables.
  relations_.push_back({name, schema, kind, table, rights_.tables ? "" : query, OidFor(kind + name, oids_)});
}

std::vector<std::string> CatalogRows::RelationsFor(std::string_view sql) const {
  constexpr auto kSources = std::to_array<std::pair<std::string_view, std::string (CatalogRows::*)() const>>({
      {"ingot_schemas", &CatalogRows::Schemas},
      {"ingot_relations", &CatalogRows::Relations},
      {"ingot_columns", &CatalogRows::Columns},
      {"ingot_constraints", &CatalogRows::Constraints},
      {"ingot_types", &CatalogRows::Types},
      {"ingot_settings", &CatalogRows::SettingValues},
  });
  std::vector<std::string> relations;
  for (const auto& [name, query] : kSources) {
    if (sql.contains(name)) relations.push_back(std::format("{} AS ({})", name, (this->*query)()));
  }
  return relations;
}

std::vector<std::string> CatalogRows::DottedSchemas() const {
  std::vector<std::string> names;
  for (const std::string& name : schemas_ | std::views::keys) {
    if (name.contains('.') && NameInSql(name) == name) names.push_back(name);
  }
  return names;
}

std::vector<Column> CatalogRows::ColumnsOf(const Relation& relation) const {
  std::vector<Column> columns;
  if (relation.kind == 'i') {
    for (const std::string& name : relation.table->key) columns.push_back(*relation.table->FindColumn(name));
  } else if (relation.table != nullptr) {
    columns = relation.table->StoredColumns();
    std::erase_if(columns, [](const Column& column) { return column.id == kDeletedField || column.IsHidden(); });
  } else {
    try {
      for (const ResultColumn& column : columns_of_("FROM " + NameInSql(relation.name)))
        columns.push_back({.name = column.name, .type = column.type});
    } catch (const Error& error) {
      // A broken view, such as one whose file has gone, must not hide the others.
      if (error.kind() == ErrorKind::kCancelled) throw;
    }
  }
  return columns;
}

std::string CatalogRows::Schemas() const {
  Literal rows("i_schema_oid BIGINT, i_schema, i_database, i_user");
  for (const auto& [name, oid] : schemas_) rows.Add(oid, name, settings_.database(), settings_.user());
  return rows.Sql();
}

std::string CatalogRows::Relations() const {
  Literal rows("i_relation_oid BIGINT, i_full_name, i_relation, i_schema_oid BIGINT, i_kind, i_query, i_comment");
  for (const Relation& relation : relations_) {
    const bool is_table = relation.kind == 'r' && relation.table != nullptr;
    rows.Add(relation.oid, relation.name, LastPartOf(relation.name), schemas_.at(relation.schema),
             std::string(1, relation.kind), relation.query,
             is_table ? std::format("{} table", KindName(relation.table->kind)) : "");
  }
  return rows.Sql();
}

std::string CatalogRows::Columns() const {
  Literal rows(
      "i_relation_oid BIGINT, i_place INTEGER, i_column, i_type_oid BIGINT, i_modifier INTEGER, i_not_null BOOLEAN");
  for (const Relation& relation : relations_) {
    for (int place = 0; const Column& column : ColumnsOf(relation)) {
      rows.Add(relation.oid, ++place, column.name, Type::For(column.type).oid(), ModifierOf(column.type),
               // An unpublished row lacks some of the system columns.
               column.not_null && column.id < kIngestMsField && relation.kind != 'v');
    }
  }
  return rows.Sql();
}

std::string CatalogRows::Constraints() const {
  Literal rows("i_constraint_oid BIGINT, i_constraint, i_relation_oid BIGINT, i_index_oid BIGINT, i_definition, i_key");
  std::set<int64_t> oids = oids_;
  for (const auto& [index, relation] : std::views::enumerate(relations_)) {
    if (relation.kind != 'r' || relation.table == nullptr) continue;
    const Table& table = *relation.table;
    const auto add = [&](const std::string& suffix, int64_t index_oid, const std::string& text,
                         const std::string& key) {
      rows.Add(OidFor(table.name + suffix, oids), LastPartOf(table.name) + suffix, relation.oid, index_oid, text, key);
    };
    if (!table.key.empty() && !table.is_derived()) {
      const auto place = [&](const std::string& name) { return std::to_string(table.PlaceOf(name) + 1); };
      add("_pkey", relations_[index + 1].oid,
          std::format("PRIMARY KEY ({})", Join(table.key | std::views::transform(ColumnInSql), ", ")),
          Join(table.key | std::views::transform(place), ","));
    }
    if (rights_.tables) continue;
    for (const auto& [number, check] : std::views::enumerate(table.checks))
      add(number == 0 ? "_check" : std::format("_check{}", number), 0, std::format("CHECK ({})", check), "");
  }
  return rows.Sql();
}

std::string CatalogRows::Types() const {
  Literal rows("i_type_oid BIGINT, i_type, i_sql_type, i_bytes INTEGER, i_item_oid BIGINT, i_array_oid BIGINT");
  for (const ScalarType& type : ScalarTypes()) {
    rows.Add(type.oid, type.name, type.sql_name, type.bytes, 0, type.array_oid);
    rows.Add(type.array_oid, std::format("_{}", type.name), Type{&type, true}.SqlName(), -1, type.oid, 0);
  }
  return rows.Sql();
}

std::string CatalogRows::SettingValues() const {
  Literal rows("i_setting, i_value");
  for (const Settings::Entry& entry : settings_.All()) rows.Add(entry.name, entry.value);
  return rows.Sql();
}

}  // namespace ingot::pgwire
